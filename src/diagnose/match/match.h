#pragma once

#include "model/analysis.h"

namespace laggard {

/// Lines up the ranks' steps, matches their collectives, aligns their clocks, and splits communication into
/// waiting and transfer. Fills `ranks`, `matching` and `collectives`.
void match_ranks(Analysis& analysis);

}  // namespace laggard
