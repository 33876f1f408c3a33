#pragma once

#include "diagnose/blame/suspect.h"

namespace laggard {

/// Adds what is particular to the finding's cause: further evidence, the reason, and advice that fits them.
void explain(const StepTable& table, const Suspect& suspect, Finding& finding);

}  // namespace laggard
