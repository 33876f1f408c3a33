#pragma once

#include <vector>

#include "import/dlio/run.h"
#include "model/events.h"

namespace laggard {

/// The events of each of the run's ranks. DLIO records how long steps take, not when they start, so they are
/// laid out from the start of their block, with the barrier that ends each. `zone` is taken off every time.
std::vector<RankEvents> dlio_timelines(const DlioRun& run, Nanos zone);

}  // namespace laggard
