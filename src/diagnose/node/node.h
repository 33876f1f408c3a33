#pragma once

#include "model/analysis.h"

namespace laggard {

/// Trims the daemon's histories to the job's hosts and time, and adds to each finding what its nodes showed
/// while it held.
void diagnose_node(Analysis& analysis);

}  // namespace laggard
