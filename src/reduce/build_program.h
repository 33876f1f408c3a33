#pragma once

#include "model/summary.h"
#include "reduce/device_timeline.h"

namespace laggard {

/// Rebuilds a rank's dependencies over `windows`: its steps, or the whole capture. The collectives must be in
/// order of launch, and the device events in order of start.
Program build_program(const RankEvents& events, const HostTimeline& host,
                      const std::vector<Interval>& windows);

}  // namespace laggard
