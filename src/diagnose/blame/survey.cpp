#include "diagnose/blame/survey.h"

#include <algorithm>
#include <map>

#include "diagnose/thresholds.h"

namespace laggard {
namespace {

void find_bad_steps(Survey::OfRole& role, double gap) {
  const std::vector<float>& normal = role.normal;
  std::vector<double> changes;
  for (std::size_t i = 1; i < normal.size(); ++i) changes.push_back(normal[i] - normal[i - 1]);
  const double noise = noise_of(std::move(changes));
  role.good = static_cast<float>(
      low_cluster_level({normal.begin(), normal.end()}, threshold::kGoodStepShare, std::max(4 * noise, gap)));
  role.bad_steps.resize(normal.size());
  if (normal.size() < threshold::kStepsForHigh) return;

  std::vector<float> excess(normal.size());
  std::ranges::transform(normal, excess.begin(), [&](float value) { return value - role.good; });
  role.bad_steps = find_episodes(excess, std::max(noise, gap / 2), 0, normal.size());
  const double stall = 2 * std::max(threshold::kSignificant * noise, gap);
  for (std::size_t i = 0; i < excess.size(); ++i) {
    if (excess[i] > stall) role.bad_steps[i] = true;
  }
}

std::optional<std::size_t> find_typical_row(const StepTable& table, const Survey& survey, const Role& role) {
  std::vector<std::size_t> rows = role.rows;
  std::erase_if(rows, [&](std::size_t row) { return survey.outlier_of[row] >= 0; });
  if (rows.empty()) return std::nullopt;
  std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return table.rank(row).total->compute; });
  return rows[rows.size() / 2];
}

}  // namespace

std::vector<Role> find_roles(const StepTable& table) {
  std::map<std::optional<int>, std::vector<std::size_t>> by_stage;
  for (std::size_t row = 0; row < table.rows(); ++row)
    by_stage[table.diagnosis(row).pipeline_stage].push_back(row);
  std::vector<Role> roles;
  roles.reserve(by_stage.size());
  for (auto& [stage, rows] : by_stage) roles.push_back({stage, std::move(rows)});
  return roles;
}

double smallest_gap(const StepTable& table) {
  double gap = std::max(1.0, threshold::kSmallestGap * table.mean_step());
  for (std::size_t row = 0; row < table.rows(); ++row)
    gap = std::max(gap, static_cast<double>(table.diagnosis(row).clock.error));
  return gap;
}

Survey survey_cause(const StepTable& table, const std::vector<Role>& roles, Cause cause,
                    std::vector<bool> excused) {
  Survey survey{.cause = cause,
                .role_of = std::vector<std::size_t>(table.rows()),
                .outlier_of = std::vector(table.rows(), -1),
                .excused = std::move(excused)};
  // A checkpoint is deliberate, so one is proof enough. Any rank can have one hiccup.
  ComparisonRules rules{smallest_gap(table), threshold::kFastShare,
                        cause == Cause::checkpoint ? 0 : table.mean_step()};
  for (const Role& role : roles) {
    Grid grid(role.rows.size(), table.columns());
    rules.suspected.clear();
    for (std::size_t peer = 0; peer < role.rows.size(); ++peer) {
      survey.role_of[role.rows[peer]] = survey.roles.size();
      rules.suspected.push_back(table.always_last(role.rows[peer]));
      for (std::size_t column = 0; column < table.columns(); ++column)
        grid[peer][column] = table.spent(cause, role.rows[peer], column);
    }
    PeerComparison comparison = compare_peers(grid, rules);
    for (Outlier& outlier : comparison.outliers) {
      outlier.row = role.rows[outlier.row];
      if (survey.excused[outlier.row]) continue;
      survey.outlier_of[outlier.row] = static_cast<int>(survey.outliers.size());
      survey.outliers.push_back(std::move(outlier));
    }
    find_bad_steps(survey.roles.emplace_back(Survey::OfRole{std::move(comparison.normal)}),
                   rules.smallest_gap);
    survey.roles.back().typical_row = find_typical_row(table, survey, role);
  }
  return survey;
}

}  // namespace laggard
