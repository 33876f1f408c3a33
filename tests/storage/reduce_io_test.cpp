#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "reduce/io.h"

namespace laggard {
namespace {

TEST(ReduceIo, QuantilesAreWithinABucketOfTheExactOnes) {
  std::mt19937_64 random(1);
  std::vector<std::int64_t> values;
  IoHistogram halves[2];
  for (int index = 0; index < 1000; ++index) {
    values.push_back(static_cast<std::int64_t>(random() >> (24 + random() % 40)));
    halves[index % 2].add(values.back());
  }
  halves[0].merge(halves[1]);
  std::ranges::sort(values);
  for (const int rank : {125, 500, 875, 1000}) {
    const auto exact = static_cast<double>(values[rank - 1]);
    EXPECT_NEAR(*halves[0].quantile(rank / 1000.0), exact, exact / 8);
  }
  EXPECT_FALSE(IoHistogram().quantile(0.5));
}

TEST(ReduceIo, TimesAgreeWithACountOfEveryMoment) {
  std::mt19937 random(2);
  const auto below = [&](Nanos limit) { return static_cast<Nanos>(random() % limit); };
  for (int round = 0; round < 50; ++round) {
    RankEvents events;
    RankSummary so_far;
    std::vector<Interval> computing;
    for (Nanos start = 0; start < 400; start += 100) {
      so_far.steps.push_back({.span = {start, start + 100}});
      computing.push_back({start + below(100), start + 100});
    }
    std::vector<int> in_flight(600);
    for (std::uint16_t thread = 0; thread < 3; ++thread) {
      for (Nanos start = below(50), end = 0; start < 450; start = end + below(60)) {
        end = start + 1 + below(60);
        events.io.calls.push_back(
            {.start = start, .end = end, .bytes = 7, .thread = thread, .kind = IoKind::read});
        for (Nanos moment = start; moment < end; ++moment) ++in_flight[moment];
      }
    }
    const IntervalSet compute(computing);
    const IoSummary io = *reduce_io(events, so_far, compute, {});
    std::vector<Nanos> time(6);
    std::vector<Nanos> unhidden(6);
    for (Nanos moment = 0; moment < 600; ++moment) {
      time[moment / 100] += in_flight[moment];
      unhidden[moment / 100] += in_flight[moment] > 0 && !compute.contains(moment);
    }
    for (std::size_t step = 0; step < 4; ++step) {
      ASSERT_EQ(io.steps[step].time, time[step]);
      ASSERT_EQ(io.steps[step].unhidden, unhidden[step]);
    }
    ASSERT_EQ(io.unhidden, std::accumulate(unhidden.begin(), unhidden.end(), Nanos{0}));
    ASSERT_EQ(io.busy, 600 - std::ranges::count(in_flight, 0));
  }
}

TEST(ReduceIo, TheMedianReadIsTheOneThatBringsTheData) {
  RankEvents events;
  for (Nanos start = 0; start < 80; start += 10)
    events.io.calls.push_back({.start = start, .end = start + 3, .bytes = 512, .kind = IoKind::read});
  events.io.calls.push_back({.start = 100, .end = 450, .bytes = 1 << 27, .kind = IoKind::read});
  RankSummary so_far;
  so_far.steps.push_back({.span = {0, 1000}});
  EXPECT_EQ(reduce_io(events, so_far, {}, {})->steps[0].median_read, 350);
}

TEST(ReduceIo, ManyFilesAndALongRunStayBoundedAndAddUp) {
  RankEvents events;
  for (Nanos index = 0; index < 2000; ++index) {
    events.io.calls.push_back({.start = index * kSecond,
                               .end = index * kSecond + index * kMillisecond / 2,
                               .bytes = 1000,
                               .path = events.names.intern(fmt::format("/data/{}/{}", index % 3, index)),
                               .kind = IoKind::read});
  }
  const IoSummary io = *reduce_io(events, {}, {}, {});
  EXPECT_EQ(io.files, 2000);
  EXPECT_FALSE(io.unhidden);
  ASSERT_EQ(io.by_file.size(), IoSummary::kMostNames + 1);
  EXPECT_EQ(std::tuple(io.by_file[0].name, io.by_file[0].calls, io.by_file[1].name),
            std::tuple("", 1500, "/data/1/1999"));
  EXPECT_EQ(io.by_folder.size(), 3);
  EXPECT_EQ(io.slices.size(), IoSummary::kMostSlices);
  double sliced = 0;
  for (const IoSlice& slice : io.slices) sliced += slice.bytes_read;
  EXPECT_NEAR(sliced, 2'000'000, 1);
}

}  // namespace
}  // namespace laggard
