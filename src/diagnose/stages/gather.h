#pragma once

#include <vector>

#include "model/stages.h"

namespace laggard {

/// Joins the pieces of each series, and sorts as StageSeries describes. SPDL numbers a pipeline anew each
/// time it is built; those that have the same stages and follow each other become one.
void gather_stages(std::vector<StageSeries>& stages);

}  // namespace laggard
