#pragma once

#include <memory>
#include <vector>

#include "diagnose/blame/replay.h"
#include "diagnose/blame/survey.h"

namespace laggard {

/// A possible finding, and the fix that prices it.
struct Suspect {
  Fix fix;
  std::shared_ptr<const Survey> survey;
  Scope scope = Scope::ranks;
  /// The rows that spend too much; empty when the fault is job-wide.
  std::vector<std::size_t> rows;
  /// The steps in which it held.
  ColumnSet columns;
  /// The fix removes all time spent on the cause, not only what exceeds a peer or a good step.
  bool removes_all = false;
  /// For each step, the most that the fix removes from any rank. No replay can give back more than their sum.
  std::vector<float> most_removed;
  /// The share of the run that the fix gives back: alone, and once the other faults are fixed.
  double cost = 0;
  double cost_unmasked = 0;
  /// It and other faults hide each other, so that no one fix gives much.
  bool masked_evenly = false;

  Cause cause() const { return fix.cause; }
};

/// Outliers that share a period, as one suspect each.
std::vector<Suspect> suspect_ranks(const StepTable& table, const std::shared_ptr<const Survey>& survey);

/// Pipeline stages that compute for longer than the others.
std::vector<Suspect> suspect_stages(const StepTable& table, const std::vector<Role>& roles,
                                    const std::shared_ptr<const Survey>& survey);

/// What the outliers leave: the time above a normal rank and a good step or, with `removes_all`, all of it.
Suspect suspect_job(const StepTable& table, const std::shared_ptr<const Survey>& survey, bool removes_all);

std::vector<float> find_most_removed(const StepTable& table, const Suspect& suspect);

}  // namespace laggard
