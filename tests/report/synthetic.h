#pragma once

#include <string>

#include "model/analysis.h"

namespace laggard {

/// A made-up job with every kind of data that the page shows. In the middle half of the run `culprit()` waits
/// 70 ms for data, and once, at `spike_step()`, the last rank computes for 300 ms more. In the end the
/// culprit hangs.
struct SyntheticJob {
  int ranks = 8;
  int steps = 60;
  /// Added to every name.
  std::string suffix = {};

  int culprit() const { return 2; }
  int spike_step() const { return steps - steps / 8; }
};

Analysis synthetic_analysis(const SyntheticJob& job);

}  // namespace laggard
