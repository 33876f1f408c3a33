#pragma once

#include <string>

#include "diagnose/stages/grid.h"

namespace laggard {

/// An input finding on one stage, with its ranks, scope, episodes and confidence.
Finding stage_finding(const StageGrid& grid, std::size_t stage, const StageCells& cells, bool job_wide);

/// "ranks 16-23 (node2)", or "all ranks".
std::string whom(const StageGrid& grid, const Finding& finding);
/// "preprocess", or "preprocess of pipeline train".
std::string stage_label(const StageGrid& grid, std::size_t stage);
/// A sentence on how long and when.
std::string describe_period(const StageGrid& grid, const StageCells& cells);
/// A sentence, after a space, on how a few ranks share the period; empty if they suffer together.
std::string describe_turns(const StageGrid& grid, const StageCells& cells);

/// Adds what the stage's tasks show (their time beside other ranks' and other periods', item size, failures),
/// and the reason and the advice that follow.
void explain_tasks(const StageGrid& grid, std::size_t stage, const StageCells& cells, Finding& finding);

}  // namespace laggard
