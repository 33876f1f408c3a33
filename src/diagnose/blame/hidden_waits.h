#pragma once

#include <vector>

#include "diagnose/blame/replay.h"

namespace laggard {

/// Where a record lacks collectives, a rank's wait for its peers passes for its own work. Blaming it would
/// accuse the ranks that wait.
struct HiddenWaits {
  /// Causes by which no rank may be told from another.
  std::vector<Cause> causes;
  /// Take the waiting out of those causes; every replay includes them.
  std::vector<Fix> corrections;
};

/// For a job whose ranks keep in step, though no collective is seen to tie them.
HiddenWaits find_hidden_waits(const StepTable& table);

}  // namespace laggard
