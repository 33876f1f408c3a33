#pragma once

#include <vector>

#include "diagnose/stages/grid.h"

namespace laggard {

/// Given the cells in which a rank stands out, says for each rank whether that is its own fault, as opposed
/// to a passing moment or a role that goes round the ranks.
std::vector<bool> find_culprits(StageCells flagged, std::size_t ranks, std::size_t bins);

}  // namespace laggard
