#include "base/interval.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <bitset>

namespace laggard {
namespace {

constexpr int kMoments = 64;
using Moments = std::bitset<2 * kMoments>;

Interval any_interval() {
  const int start = *rc::gen::resize(100, rc::gen::inRange(0, kMoments));
  return {start, start + *rc::gen::resize(100, rc::gen::inRange(0, 12))};
}

std::vector<Interval> any_intervals() {
  std::vector<Interval> intervals(*rc::gen::inRange(0, 14));
  for (Interval& interval : intervals) interval = any_interval();
  return intervals;
}

Moments moments_of(const std::vector<Interval>& intervals) {
  Moments moments;
  for (const Interval interval : intervals) {
    for (Nanos time = interval.start; time < interval.end; ++time) moments.set(time);
  }
  return moments;
}

/// The one way to write these moments as sorted intervals that neither touch nor are empty.
std::vector<Interval> canonical(const Moments& moments) {
  std::vector<Interval> intervals;
  for (Nanos time = 0; time < std::ssize(moments); ++time) {
    if (!moments[time]) continue;
    if (intervals.empty() || intervals.back().end != time) intervals.push_back({time, time});
    ++intervals.back().end;
  }
  return intervals;
}

TEST(IntervalSet, AlgebraAgreesWithSetsOfMoments) {
  EXPECT_TRUE(rc::check([] {
    const std::vector<Interval> first = any_intervals();
    const std::vector<Interval> second = any_intervals();
    const IntervalSet a(first);
    const IntervalSet b(second);
    RC_ASSERT(a.intervals() == canonical(moments_of(first)));
    RC_ASSERT(a.unite(b).intervals() == canonical(moments_of(first) | moments_of(second)));
    RC_ASSERT(a.intersect(b).intervals() == canonical(moments_of(first) & moments_of(second)));
    RC_ASSERT(a.subtract(b).intervals() == canonical(moments_of(first) & ~moments_of(second)));
  }));
}

TEST(IntervalSet, MeasuresAgreeWithCounting) {
  EXPECT_TRUE(rc::check([] {
    const std::vector<Interval> intervals = any_intervals();
    const Interval window = any_interval();
    const IntervalSet set(intervals);
    const Moments inside = moments_of(intervals) & moments_of({window});
    RC_ASSERT(set.length() == static_cast<Nanos>(moments_of(intervals).count()));
    RC_ASSERT(set.length_within(window) == static_cast<Nanos>(inside.count()));
    RC_ASSERT(set.clip(window).intervals() == canonical(inside));
    RC_ASSERT(set.contains(window.start) == moments_of(intervals).test(window.start));
  }));
}

}  // namespace
}  // namespace laggard
