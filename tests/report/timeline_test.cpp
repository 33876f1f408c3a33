#include "report/timeline/timeline.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "base/error.h"
#include "base/text.h"

namespace laggard {
namespace {

TEST(NumberList, ReadsNumbersRangesAndOpenEnds) {
  const NumberList list = NumberList::parse("0, 4-6,100-", "--steps");
  for (const int inside : {0, 4, 6, 100, 99999}) EXPECT_TRUE(list.contains(inside)) << inside;
  for (const int outside : {-1, 1, 3, 7, 99}) EXPECT_FALSE(list.contains(outside)) << outside;
}

TEST(NumberList, RefusesWhatIsNoList) {
  for (const char* text : {"", "a", "1,,2", "5-3", "1-2-3", "1.5", "99999999999999999999"}) {
    EXPECT_THROW(NumberList::parse(text, "--steps"), Error) << text;
  }
}

TEST(Track, SlicesOfOneLaneNestOrLieApart) {
  std::mt19937 random(1);
  std::vector<Interval> spans(400);
  for (Interval& span : spans) {
    span.start = static_cast<Nanos>(random() % 1000);
    span.end = span.start + static_cast<Nanos>(random() % 60);
  }
  std::ranges::sort(spans, {}, [](Interval span) { return std::pair(span.start, -span.end); });
  TraceWriter writer([](std::string_view) {}, 0);
  Track track(writer, "thread");
  std::map<int, std::vector<Interval>> lanes;
  for (const Interval span : spans) {
    std::vector<Interval>& lane = lanes[track.add("", "", span)];
    for (const Interval earlier : lane) ASSERT_TRUE(earlier.end <= span.start || span.end <= earlier.end);
    lane.push_back(span);
  }
  EXPECT_GT(lanes.size(), 1U);
}

/// One rank on host "a" whose clock is a second ahead, with steps 1 and 2 of a second each.
class OneRank : public testing::Test {
 protected:
  OneRank() {
    RankSummary& rank = analysis_.capture.ranks.emplace_back();
    rank.info.host = "a";
    rank.steps = {{1, {11 * kSecond, 12 * kSecond}}, {2, {12 * kSecond, 13 * kSecond}}};
    analysis_.ranks.push_back({.clock = {.offset = kSecond, .known = true}});
  }

  std::string trace_of_step_one() {
    std::string text;
    const Selection selection{{}, NumberList::parse("1", "")};
    write_chrome_trace(
        analysis_, select_ranks(analysis_, selection), [&](const RankInfo&) { return events_; },
        [&](std::string_view piece) { text += piece; });
    return text;
  }

  Analysis analysis_;
  RankEvents events_;
};

TEST_F(OneRank, KernelsFollowTheStepOfTheirLaunch) {
  events_.device = {{12 * kSecond + 5, 12 * kSecond + 9, 11 * kSecond, events_.names.intern("ours")},
                    {11 * kSecond + 5, 11 * kSecond + 9, 10 * kSecond, events_.names.intern("earlier")}};
  const std::string text = trace_of_step_one();
  EXPECT_TRUE(contains(text, R"("cat":"kernel","ts":86401000000.005,"dur":0.004)")) << text;
  EXPECT_FALSE(contains(text, "earlier"));
}

TEST_F(OneRank, SpansAroundTheStepAreCutToIt) {
  events_.spans = {{11 * kSecond, 500 * kSecond, events_.names.intern("epoch")}};
  EXPECT_TRUE(contains(trace_of_step_one(), R"("cat":"annotation","ts":86400000000.000,"dur":1000000.000)"));
}

TEST_F(OneRank, CountersStartWithTheIntervalThatTheyDescribe) {
  analysis_.capture.series = {
      {"a", metric::kDiskUtilisation, "sdb", "%", {11 * kSecond, 12 * kSecond, 13 * kSecond}, {7, 98, 9}}};
  const std::string text = trace_of_step_one();
  EXPECT_TRUE(contains(text, R"x(disk.utilisation sdb (%)","ts":86400000000.000,"args":{"value":98})x"))
      << text;
  EXPECT_FALSE(contains(text, R"("value":7})") || contains(text, R"("value":9})"));
}

}  // namespace
}  // namespace laggard
