#pragma once

#include <span>
#include <vector>

#include "base/time.h"

namespace laggard {

/// The half-open range [start, end).
struct Interval {
  Nanos start = 0;
  Nanos end = 0;

  Nanos length() const { return end - start; }
  bool contains(Nanos time) const { return start <= time && time < end; }
  bool overlaps(Interval other) const { return start < other.end && other.start < end; }
  bool operator==(const Interval&) const = default;
};

/// A set of moments, held as sorted, disjoint, non-empty intervals. Queries in order of time take constant
/// time, because the set remembers the last one: so not even a const set may be shared between threads.
class IntervalSet {
 public:
  IntervalSet() = default;
  /// The union of intervals in any order. Linear when they are sorted by start.
  explicit IntervalSet(std::vector<Interval> intervals);

  /// Adds an interval that starts no earlier than any added before.
  void append(Interval interval);

  const std::vector<Interval>& intervals() const { return intervals_; }
  bool empty() const { return intervals_.empty(); }
  Nanos length() const;
  Nanos length_within(Interval window) const;
  bool contains(Nanos time) const;
  /// The members that overlap `window`, uncut.
  std::span<const Interval> touching(Interval window) const;

  IntervalSet unite(const IntervalSet& other) const;
  IntervalSet intersect(const IntervalSet& other) const;
  IntervalSet subtract(const IntervalSet& other) const;
  IntervalSet clip(Interval window) const;

 private:
  /// The index of the first member that ends after `time`.
  std::size_t first_ending_after(Nanos time) const;

  std::vector<Interval> intervals_;
  mutable std::size_t last_found_ = 0;
};

}  // namespace laggard
