#pragma once

#include "model/analysis.h"

namespace laggard {

/// If the job hangs or died, names the ranks that did not arrive, and their last phase.
void diagnose_hang(Analysis& analysis);

}  // namespace laggard
