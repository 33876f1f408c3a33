#pragma once

#include <string>

#include "model/analysis.h"

namespace laggard {

/// The findings and a table of the ranks, for a terminal. Its length does not grow with the job.
std::string render_verdict(const Analysis& analysis);

}  // namespace laggard
