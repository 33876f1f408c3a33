#pragma once

#include <string>

#include "model/analysis.h"

namespace laggard {

bool is_running(const Analysis& analysis);

/// A table of where each rank is and how its last steps went. Of more than `most_ranks`, it shows those that
/// stopped, and those with the most work of their own.
std::string render_ranks_now(const Analysis& analysis, std::size_t most_ranks);

}  // namespace laggard
