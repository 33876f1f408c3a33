#pragma once

#include "model/analysis.h"

namespace laggard {

/// Makes each communication finding name its parallel mode and what full overlap would gain.
void diagnose_overlap(Analysis& analysis);

}  // namespace laggard
