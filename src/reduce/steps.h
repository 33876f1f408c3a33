#pragma once

#include <span>

#include "model/summary.h"

namespace laggard {

/// Sorts the steps and makes them disjoint. Where none is marked, derives them from optimizer updates and
/// returns true.
bool settle_steps(RankEvents& events);

/// The index of the step that holds `time`, or kNoStep.
int step_at(std::span<const StepSummary> steps, Nanos time);

/// Clears `complete` on stubs, on steps that hold an evaluation, and on the first or last steps if the
/// capture shows only part of them.
void mark_partial_steps(RankSummary& summary);

}  // namespace laggard
