#include "base/interval.h"

#include <algorithm>
#include <iterator>

namespace laggard {

IntervalSet::IntervalSet(std::vector<Interval> intervals) : intervals_(std::move(intervals)) {
  if (!std::ranges::is_sorted(intervals_, {}, &Interval::start))
    std::ranges::sort(intervals_, {}, &Interval::start);
  std::size_t kept = 0;
  for (const Interval next : intervals_) {
    if (next.end <= next.start) continue;
    if (kept > 0 && next.start <= intervals_[kept - 1].end) {
      intervals_[kept - 1].end = std::max(intervals_[kept - 1].end, next.end);
    } else {
      intervals_[kept++] = next;
    }
  }
  intervals_.resize(kept);
}

void IntervalSet::append(Interval interval) {
  if (interval.end <= interval.start) return;
  if (!intervals_.empty() && interval.start <= intervals_.back().end) {
    intervals_.back().end = std::max(intervals_.back().end, interval.end);
  } else {
    intervals_.push_back(interval);
  }
}

Nanos IntervalSet::length() const {
  Nanos sum = 0;
  for (const Interval member : intervals_) sum += member.length();
  return sum;
}

std::span<const Interval> IntervalSet::touching(Interval window) const {
  if (window.end <= window.start) return {};
  const auto first = std::ranges::upper_bound(intervals_, window.start, {}, &Interval::end);
  return {first, std::ranges::lower_bound(first, intervals_.end(), window.end, {}, &Interval::start)};
}

Nanos IntervalSet::length_within(Interval window) const {
  Nanos sum = 0;
  for (const Interval member : touching(window)) {
    sum += std::min(member.end, window.end) - std::max(member.start, window.start);
  }
  return sum;
}

bool IntervalSet::contains(Nanos time) const {
  const auto found = std::ranges::upper_bound(intervals_, time, {}, &Interval::end);
  return found != intervals_.end() && found->start <= time;
}

IntervalSet IntervalSet::unite(const IntervalSet& other) const {
  std::vector<Interval> both;
  both.reserve(intervals_.size() + other.intervals_.size());
  std::ranges::merge(intervals_, other.intervals_, std::back_inserter(both), {}, &Interval::start,
                     &Interval::start);
  return IntervalSet(std::move(both));
}

IntervalSet IntervalSet::intersect(const IntervalSet& other) const {
  IntervalSet common;
  auto mine = intervals_.begin();
  auto theirs = other.intervals_.begin();
  while (mine != intervals_.end() && theirs != other.intervals_.end()) {
    common.append({std::max(mine->start, theirs->start), std::min(mine->end, theirs->end)});
    mine->end < theirs->end ? ++mine : ++theirs;
  }
  return common;
}

IntervalSet IntervalSet::subtract(const IntervalSet& other) const {
  IntervalSet rest;
  auto theirs = other.intervals_.begin();
  for (Interval mine : intervals_) {
    for (; theirs != other.intervals_.end() && theirs->start < mine.end; ++theirs) {
      rest.append({mine.start, theirs->start});
      mine.start = std::max(mine.start, theirs->end);
      if (theirs->end > mine.end) break;
    }
    rest.append(mine);
  }
  return rest;
}

IntervalSet IntervalSet::clip(Interval window) const {
  IntervalSet inside;
  for (const Interval member : touching(window)) {
    inside.append({std::max(member.start, window.start), std::min(member.end, window.end)});
  }
  return inside;
}

}  // namespace laggard
