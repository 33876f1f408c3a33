#pragma once

#include <string>
#include <vector>

#include "base/time.h"

namespace laggard {

/// One rank's communication in one parallel mode, clipped to one step.
struct ModeOverlap {
  std::string mode;
  /// An index into RankSummary::steps.
  int step = 0;
  Nanos total = 0;
  Nanos exposed = 0;
};

struct OverlapSummary {
  std::vector<ModeOverlap> modes;
};

/// How the user says which group serves which parallel mode.
struct GroupLabelling {};

}  // namespace laggard
