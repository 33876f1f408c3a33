#pragma once

#include "model/summary.h"

namespace laggard {

/// Fills the summary's kernels, operators and call tree. The spans must be in order of thread, then start,
/// with a parent ahead of its children.
void total_by_name(const RankEvents& events, RankSummary& summary);

}  // namespace laggard
