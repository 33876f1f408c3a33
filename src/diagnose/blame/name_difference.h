#pragma once

#include <string>

#include "model/summary.h"

namespace laggard {

/// How a slow rank's kernels or operators differ from a normal peer's.
struct NameDifference {
  enum class Work : std::uint8_t { unknown, same, larger };

  /// Names those that differ most; empty if none does.
  std::string sentence;
  /// Most of the time lies in calls that are slower.
  bool broad = false;
  /// Whether the slower calls are the same in number and shape.
  Work work = Work::unknown;
};

/// Compares the calls that count toward `cause`, which is compute or host.
NameDifference compare_names(const RankSummary& slow, const RankSummary& peer, Cause cause);

}  // namespace laggard
