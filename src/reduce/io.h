#pragma once

#include <optional>

#include "model/summary.h"

namespace laggard {

/// Empty if the rank has no I/O calls. `so_far` has its steps.
std::optional<IoSummary> reduce_io(const RankEvents& events, const RankSummary& so_far,
                                   const IntervalSet& compute, const IntervalSet& input_wait);

}  // namespace laggard
