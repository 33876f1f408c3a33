#pragma once

#include "diagnose/blame/suspect.h"

namespace laggard {

/// Puts a priced suspect into words and numbers.
Finding describe(const StepTable& table, const Suspect& suspect, Confidence confidence);

}  // namespace laggard
