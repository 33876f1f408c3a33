#pragma once

#include "model/summary.h"

namespace laggard {

/// Turns one rank's events into its summary.
RankSummary reduce(RankEvents events, const GroupLabelling& labelling = {});

}  // namespace laggard
