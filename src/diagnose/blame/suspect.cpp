#include "diagnose/blame/suspect.h"

#include <algorithm>
#include <numeric>

#include "diagnose/thresholds.h"

namespace laggard {
namespace {

/// Each suspect costs a replay; the mildest outliers beyond this many share the last.
constexpr std::size_t kMostRankSuspects = 8;
/// A rank this many times milder than the worst of a period is another matter, and is priced apart.
constexpr double kMuchMilder = 4;

bool share_a_period(const Outlier& a, const Outlier& b) {
  if (a.sporadic && b.sporadic) return true;
  std::size_t both = 0;
  std::size_t either = 0;
  for (std::size_t i = 0; i < a.columns.size(); ++i) {
    both += a.columns[i] && b.columns[i] ? 1 : 0;
    either += a.columns[i] || b.columns[i] ? 1 : 0;
  }
  return 2 * both >= either;
}

/// Groups indices into `outliers`, worst first. `excess` is each one's sum over the run.
std::vector<std::vector<std::size_t>> group_by_period(const std::vector<Outlier>& outliers,
                                                      const std::vector<double>& excess, double reportable) {
  std::vector<std::size_t> order(outliers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return excess[index]; });
  std::vector<std::vector<std::size_t>> groups;
  for (const std::size_t index : order) {
    auto group = std::ranges::find_if(groups, [&](const std::vector<std::size_t>& members) {
      const double worst = excess[members.front()];
      const bool comparable = excess[index] * kMuchMilder >= worst || (excess[index] >= 3 * reportable);
      return comparable && share_a_period(outliers[members.front()], outliers[index]);
    });
    if (group == groups.end()) group = groups.size() < kMostRankSuspects ? groups.emplace(group) : group - 1;
    group->push_back(index);
  }
  return groups;
}

/// The columns in which at least half of the outliers are slow, or any if they only stall now and then.
ColumnSet common_columns(const std::vector<Outlier>& outliers, const std::vector<std::size_t>& members) {
  const Outlier& worst = outliers[members.front()];
  ColumnSet columns(worst.columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto slow =
        std::ranges::count_if(members, [&](std::size_t index) { return outliers[index].columns[i]; });
    columns[i] = worst.sporadic ? slow > 0 : 2 * slow >= std::ssize(members);
  }
  return std::ranges::find(columns, true) == columns.end() ? worst.columns : columns;
}

bool are_one_whole_host(const StepTable& table, const std::vector<std::size_t>& rows) {
  const std::string& host = table.rank(rows.front()).info.host;
  if (host.empty() || rows.size() < 2 || rows.size() == table.rows()) return false;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if ((table.rank(row).info.host == host) != std::ranges::binary_search(rows, row)) return false;
  }
  return true;
}

}  // namespace

std::vector<Suspect> suspect_ranks(const StepTable& table, const std::shared_ptr<const Survey>& survey) {
  const auto excess_of = [&table, &surveyed = *survey](std::size_t row, std::size_t column) {
    return surveyed.is_outlying(row, column)
               ? table.spent(surveyed.cause, row, column) - surveyed.normal(row, column)
               : 0;
  };
  std::vector<double> excess;
  for (const Outlier& outlier : survey->outliers) {
    double& sum = excess.emplace_back();
    for (std::size_t column = 0; column < table.columns(); ++column) sum += excess_of(outlier.row, column);
  }
  std::vector<Suspect> suspects;
  const double reportable = threshold::kRankCost * table.mean_step() * static_cast<double>(table.columns());
  for (const std::vector<std::size_t>& members : group_by_period(survey->outliers, excess, reportable)) {
    Suspect& suspect = suspects.emplace_back(
        Suspect{.survey = survey, .columns = common_columns(survey->outliers, members)});
    std::vector<bool> included(table.rows());
    for (const std::size_t index : members)
      included[suspect.rows.emplace_back(survey->outliers[index].row)] = true;
    std::ranges::sort(suspect.rows);
    if (are_one_whole_host(table, suspect.rows)) suspect.scope = Scope::host;
    suspect.fix = {survey->cause, [=](std::size_t row, std::size_t column) {
                     return included[row] ? excess_of(row, column) : 0;
                   }};
    if (survey->cause == Cause::compute)
      suspect.fix.peer = [&surveyed = *survey](std::size_t row) { return surveyed.role(row).typical_row; };
  }
  return suspects;
}

std::vector<Suspect> suspect_stages(const StepTable& table, const std::vector<Role>& roles,
                                    const std::shared_ptr<const Survey>& survey) {
  if (roles.size() < 2 || !roles.front().stage) return {};
  Grid grid(roles.size(), table.columns());
  for (std::size_t role = 0; role < roles.size(); ++role)
    std::ranges::copy(survey->roles[role].normal, grid[role].begin());
  // Stages differ by design, so a light one is no standard for the rest: the middle one is.
  const PeerComparison comparison = compare_peers(grid, {smallest_gap(table), 0.5, table.mean_step()});

  std::vector<double> excess;
  for (const Outlier& outlier : comparison.outliers) {
    double& sum = excess.emplace_back();
    for (std::size_t i = 0; i < table.columns(); ++i)
      sum += outlier.columns[i] ? grid[outlier.row][i] - comparison.normal[i] : 0;
  }
  std::vector<Suspect> suspects;
  const double reportable = threshold::kRankCost * table.mean_step() * static_cast<double>(table.columns());
  for (const std::vector<std::size_t>& members : group_by_period(comparison.outliers, excess, reportable)) {
    Suspect& suspect =
        suspects.emplace_back(Suspect{.survey = survey,
                                      .scope = Scope::pipeline_stage,
                                      .columns = common_columns(comparison.outliers, members)});
    std::vector<ColumnSet> slow(roles.size());
    for (const std::size_t index : members) {
      const Outlier& outlier = comparison.outliers[index];
      slow[outlier.row] = outlier.columns;
      suspect.rows.insert(suspect.rows.end(), roles[outlier.row].rows.begin(), roles[outlier.row].rows.end());
    }
    std::ranges::sort(suspect.rows);
    suspect.fix = {
        survey->cause,
        [slow, normal = comparison.normal, &surveyed = *survey](std::size_t row, std::size_t column) {
          const ColumnSet& columns = slow[surveyed.role_of[row]];
          return !columns.empty() && columns[column] ? surveyed.normal(row, column) - normal[column] : 0;
        }};
  }
  return suspects;
}

Suspect suspect_job(const StepTable& table, const std::shared_ptr<const Survey>& survey, bool removes_all) {
  const auto own = [&table, &surveyed = *survey](std::size_t row, std::size_t column) {
    const float spent = table.spent(surveyed.cause, row, column);
    return surveyed.excused[row] || surveyed.is_outlying(row, column)
               ? std::min(spent, surveyed.normal(row, column))
               : spent;
  };
  const auto kept = [removes_all, &surveyed = *survey](std::size_t row, std::size_t column) {
    const Survey::OfRole& role = surveyed.role(row);
    return removes_all ? 0 : role.bad_steps[column] ? role.good : role.normal[column];
  };
  Suspect suspect{
      .fix = {survey->cause,
              [=](std::size_t row, std::size_t column) { return own(row, column) - kept(row, column); },
              removes_all},
      .survey = survey,
      .columns = ColumnSet(table.columns()),
      .removes_all = removes_all};

  const std::vector<float>& most = suspect.most_removed = find_most_removed(table, suspect);
  double shared = 0;
  double all = 0;
  double squares = 0;
  std::vector<float> shared_by_step(table.columns());
  for (std::size_t role = 0; role < survey->roles.size(); ++role) {
    const std::size_t row = std::ranges::find(survey->role_of, role) - survey->role_of.begin();
    for (std::size_t i = 0; i < table.columns(); ++i)
      shared_by_step[i] = std::max(shared_by_step[i], survey->normal(row, i) - kept(row, i));
  }
  for (std::size_t i = 0; i < table.columns(); ++i) {
    shared += shared_by_step[i];
    all += most[i];
    squares += static_cast<double>(most[i]) * most[i];
  }
  suspect.scope = 2 * shared >= all || table.rows() == 1 ? Scope::all_ranks : Scope::rotating;
  for (std::size_t i = 0; i < table.columns(); ++i)
    suspect.columns[i] = most[i] > 0 && most[i] * all >= squares / 4;
  return suspect;
}

std::vector<float> find_most_removed(const StepTable& table, const Suspect& suspect) {
  std::vector<float> most(table.columns());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (!suspect.rows.empty() && !std::ranges::binary_search(suspect.rows, row)) continue;
    for (std::size_t column = 0; column < table.columns(); ++column)
      most[column] = std::max(most[column], suspect.fix.removed(row, column));
  }
  return most;
}

}  // namespace laggard
