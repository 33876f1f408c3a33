#pragma once

#include "model/analysis.h"

namespace laggard {

/// Splits each match into waiting for the last rank and transfer, totals them by group and operation, and
/// works out how much of each rank's exposed communication was waiting.
void split_communication(Analysis& analysis);

}  // namespace laggard
