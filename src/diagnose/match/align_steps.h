#pragma once

#include "model/analysis.h"

namespace laggard {

/// Renumbers the steps of profiler traces so that one number is one step on every rank. Numbers differ when
/// they were counted from optimizer updates, or when the ranks' profilers started at different steps.
void align_steps(Analysis& analysis);

}  // namespace laggard
