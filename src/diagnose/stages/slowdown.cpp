#include "diagnose/stages/slowdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "diagnose/stages/culprits.h"
#include "diagnose/stages/wording.h"

namespace laggard {
namespace {

/// Task times wander: between healthy hosts of one production job they differ by half for many minutes.
constexpr double kSlowerThanBefore = 2;
constexpr double kSlowerThanPeers = 1.75;
/// A stage that takes less than this share of the time of the slowest one holds nothing up.
constexpr double kNegligibleStage = 0.1;

/// The cells of the bins in which most ranks are slower than in the run's best lasting state.
StageCells slow_bins(const StageMatrix& times, std::size_t ranks) {
  std::vector<double> levels(times.bins, NAN);
  std::vector<double> sorted;
  for (std::size_t bin = 0; bin < times.bins; ++bin) {
    // A fast rank, so that most ranks being slow is not taken for all.
    const std::vector<double> column = times.sorted_bin(bin);
    if (2 * column.size() > ranks) sorted.push_back(levels[bin] = column[(column.size() - 1) / 8]);
  }
  StageCells cells;
  if (sorted.size() < 6) return cells;
  std::ranges::sort(sorted);
  const double best = sorted[std::max<std::size_t>(2, sorted.size() / 20)];
  std::size_t count = 0;
  for (std::size_t bin = 0; bin < times.bins; ++bin) {
    if (!(levels[bin] >= kSlowerThanBefore * best)) continue;
    ++count;
    for (std::size_t rank = 0; rank < ranks; ++rank) cells.push_back({rank, bin});
  }
  return count >= 2 && 10 * count >= sorted.size() ? cells : StageCells();
}

/// The cells of the rows, each a rank or a host, that stay slower than their peers.
StageCells slow_rows(const StageMatrix& times) {
  const std::size_t rows = times.values.size() / times.bins;
  std::vector<double> peers(times.bins, NAN);
  for (std::size_t bin = 0; bin < times.bins; ++bin) {
    const std::vector<double> column = times.sorted_bin(bin);
    if (2 * column.size() > rows) peers[bin] = column[(column.size() - 1) / 8];
  }
  StageCells flagged;
  const std::size_t lasting = std::min<std::size_t>(3, times.bins);
  for (std::size_t row = 0; row < rows; ++row) {
    StageCells streak;
    for (std::size_t bin = 0; bin <= times.bins; ++bin) {
      const double ratio = bin < times.bins ? times.at(row, bin) / peers[bin] : 0;
      if (ratio >= kSlowerThanPeers) streak.push_back({row, bin});
      if (!(ratio < kSlowerThanPeers)) continue;
      if (streak.size() >= lasting) flagged.insert(flagged.end(), streak.begin(), streak.end());
      streak.clear();
    }
  }
  const std::vector<bool> culprits = find_culprits(flagged, rows, times.bins);
  std::erase_if(flagged, [&](StageCell cell) { return !culprits[cell.rank]; });
  return flagged;
}

/// A host is slow by its fastest few ranks, so that one slow rank never condemns its neighbours.
StageCells slow_hosts(const StageGrid& grid, const StageMatrix& times) {
  std::map<std::string, std::vector<std::size_t>> by_name;
  for (std::size_t rank = 0; rank < grid.ranks().size(); ++rank) by_name[grid.hosts()[rank]].push_back(rank);
  by_name.erase("");
  if (by_name.size() < 2) return {};
  std::vector<std::vector<std::size_t>> members;
  StageMatrix of_hosts{times.bins};
  for (const auto& [name, ranks] : by_name) {
    members.push_back(ranks);
    for (std::size_t bin = 0; bin < times.bins; ++bin) {
      std::vector<double> known;
      for (const std::size_t rank : ranks) {
        if (!std::isnan(times.at(rank, bin))) known.push_back(times.at(rank, bin));
      }
      std::ranges::sort(known);
      of_hosts.values.push_back(2 * known.size() > ranks.size() ? known[(known.size() - 1) / 8] : NAN);
    }
  }
  StageCells cells;
  for (const StageCell host : slow_rows(of_hosts)) {
    for (const std::size_t rank : members[host.rank]) cells.push_back({rank, host.bin});
  }
  return cells;
}

bool is_negligible(const StageGrid& grid, std::size_t stage, const StageCells& cells) {
  const auto per_worker = [&](std::size_t index) {
    return grid.measure(index, &StageSample::task_seconds).median_of(cells) /
           std::max(1, grid.stages()[index].concurrency);
  };
  const double own = per_worker(stage);
  for (std::size_t other = 0; other < grid.stages().size(); ++other) {
    if (own < kNegligibleStage * per_worker(other)) return true;
  }
  return false;
}

Finding describe_slowdown(const StageGrid& grid, std::size_t stage, const StageCells& cells, bool job_wide) {
  Finding finding = stage_finding(grid, stage, cells, job_wide);
  finding.confidence = std::min(finding.confidence, Confidence::medium);
  finding.headline = fmt::format("Data stage {} {} on {}", stage_label(grid, stage),
                                 job_wide ? "slows down" : "is slow", whom(grid, finding));
  explain_tasks(grid, stage, cells, finding);
  finding.evidence.push_back(describe_period(grid, cells));
  return finding;
}

}  // namespace

std::vector<Finding> find_slowdowns(const StageGrid& grid, std::size_t stage) {
  std::vector<Finding> found;
  const StageMatrix times = grid.measure(
      stage, [](const StageSample& sample) { return sample.task_seconds > 0 ? sample.task_seconds : NAN; });
  if (times.known() == 0) return found;
  const auto add = [&](const StageCells& cells, bool job_wide) {
    if (cells.empty() || is_negligible(grid, stage, cells)) return;
    found.push_back(describe_slowdown(grid, stage, cells, job_wide));
  };
  add(slow_bins(times, grid.ranks().size()), true);

  const StageCells on_hosts = slow_hosts(grid, times);
  add(on_hosts, false);
  const std::vector<std::size_t> explained = distinct(on_hosts, &StageCell::rank);
  StageCells on_ranks = slow_rows(times);
  std::erase_if(on_ranks, [&](StageCell cell) { return std::ranges::binary_search(explained, cell.rank); });
  add(on_ranks, false);
  return found;
}

}  // namespace laggard
