#pragma once

#include "model/analysis.h"

namespace laggard {

/// Finds the causes of lost time among the matched ranks, prices each by replay, and adds them to `findings`,
/// the minor ones too.
void assign_blame(Analysis& analysis);

}  // namespace laggard
