#pragma once

#include "model/analysis.h"

namespace laggard {

/// Puts Capture::stages in order, and finds the stage that starves training or that became slow. It refines
/// the engine's input findings, and adds its own only where the engine could not see the wait.
void diagnose_stages(Analysis& analysis);

}  // namespace laggard
