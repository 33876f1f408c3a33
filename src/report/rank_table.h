#pragma once

#include <string>

#include "model/analysis.h"

namespace laggard {

/// Each rank's mean step. Of a large job it shows the ranks at fault, the extremes and the median.
std::string render_rank_table(const Analysis& analysis);

}  // namespace laggard
