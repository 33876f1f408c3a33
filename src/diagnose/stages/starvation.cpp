#include "diagnose/stages/starvation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "diagnose/stages/culprits.h"
#include "diagnose/stages/wording.h"

namespace laggard {
namespace {

/// The share of an interval in which the queue's reader was blocked.
double blocked_share(const StageSample& sample) {
  const double empty = 1 - sample.readiness;
  if (std::isnan(sample.get_wait_seconds)) return sample.items_per_second == 0 ? empty : NAN;
  // With no item at all, the wait is that of the one get that is still blocked.
  const double gets_per_second = sample.items_per_second == 0 ? 1 / sample.seconds : sample.items_per_second;
  const double share = sample.get_wait_seconds * gets_per_second;
  return std::isnan(share) ? share : std::fmin(std::min(share, 1.0), empty);
}

double empty_share(const StageSample& sample) {
  return std::isnan(sample.readiness) ? blocked_share(sample) : 1 - sample.readiness;
}

}  // namespace

Starvation::Starvation(const StageGrid& grid) : grid_(grid) {
  for (std::size_t stage = 0; stage < grid.stages().size(); ++stage) {
    const double workers = std::max(1, grid.stages()[stage].concurrency);
    empty_.push_back(grid.measure(stage, empty_share));
    load_.push_back(grid.measure(stage, [&](const StageSample& sample) {
      return sample.task_seconds * (sample.tasks / sample.seconds > 0 ? sample.tasks / sample.seconds : 1) /
             workers;
    }));
  }
  const std::size_t last = grid.stages().size() - 1;
  const std::size_t waits = grid.measure(last, &StageSample::get_wait_seconds).known();
  StageMatrix blocked = grid.measure(last, blocked_share);
  // A sink that logs no real waits has them only while it is full, when they are 0.
  const auto unexplained = [&](std::size_t cell) {
    return empty_[last].values[cell] > 0.2 && std::isnan(blocked.values[cell]);
  };
  std::size_t gaps = 0;
  std::size_t starving = 0;
  for (std::size_t cell = 0; cell < blocked.values.size(); ++cell) {
    gaps += unexplained(cell) ? 1 : 0;
    starving += empty_[last].values[cell] > 0.2 ? 1 : 0;
  }
  priced_ = waits > 0 && 4 * gaps <= starving;
  loss_ = priced_ ? std::move(blocked) : empty_[last];
}

double Starvation::threshold() const {
  return priced_ ? 0.03 : 0.2;
}

/// The cells of the ranks that the others wait for. `common` marks the bins in which nearly all ranks starve.
StageCells Starvation::standing_out(std::vector<bool>& common) const {
  StageCells flagged;
  for (std::size_t bin = 0; bin < grid_.bins(); ++bin) {
    const std::vector<double> losses = loss_.sorted_bin(bin);
    if (losses.empty()) continue;
    const double floor = 2 * losses.size() > grid_.ranks().size() ? losses[losses.size() / 10] : 0;
    common[bin] = floor >= threshold();
    const double excess = std::max({threshold(), 0.4 * floor, (losses.back() - floor) / 2});
    for (std::size_t rank = 0; rank < grid_.ranks().size(); ++rank) {
      if (loss_.at(rank, bin) - floor >= excess) flagged.push_back({rank, bin});
    }
  }
  return flagged;
}

/// Walks upstream to the stage whose input is ready and whose output is not. A queue further up does not
/// matter, so the empty one before a batching stage misleads nobody.
std::size_t Starvation::bottleneck(StageCell cell) const {
  std::size_t output = empty_.size() - 1;
  const double not_ready = empty_[output].at(cell) / 2;
  std::size_t first = 0;
  for (std::size_t stage = output; stage-- > 0 && first == 0;) {
    if (empty_[stage].at(cell) >= not_ready) output = stage;
    if (empty_[stage].at(cell) < not_ready) first = stage + 1;
  }
  // Stages between those two queues have none of their own: the busiest is the one.
  std::size_t busiest = output;
  for (std::size_t stage = first; stage < output; ++stage) {
    if (load_[stage].at(cell) > std::fmax(load_[busiest].at(cell), 0)) busiest = stage;
  }
  return busiest;
}

std::size_t Starvation::usual_bottleneck(const StageCells& cells) const {
  std::vector<double> votes(empty_.size());
  for (const StageCell cell : cells) votes[bottleneck(cell)] += loss_.at(cell);
  return std::ranges::max_element(votes) - votes.begin();
}

Finding Starvation::describe(std::size_t stage, const StageCells& cells, bool job_wide) const {
  Finding finding = stage_finding(grid_, stage, cells, job_wide);
  const auto ready = [&](std::size_t queue, const StageCells& where) {
    return format_percent(1 - empty_[queue].mean_of(where));
  };
  const std::size_t last = empty_.size() - 1;
  const StageCells others = job_wide ? StageCells() : grid_.other_ranks(cells);
  std::string sink = fmt::format("The next batch is ready {} of the time", ready(last, cells));
  if (!std::isnan(empty_[last].mean_of(others)))
    sink += fmt::format(" (on the other ranks {})", ready(last, others));
  if (priced_)
    sink += fmt::format(", and training waits {} of the time", format_percent(loss_.mean_of(cells)));
  finding.evidence.push_back(sink + ".");

  const std::string label = stage_label(grid_, stage);
  if (std::isnan(empty_[stage].mean_of(cells))) {
    finding.evidence.push_back(fmt::format("The busiest stage before the first empty queue is {}.", label));
  } else if (stage > 0 && !std::isnan(empty_[stage - 1].mean_of(cells))) {
    finding.evidence.push_back(
        fmt::format("The input of {} (from {}) is ready {} of the time, its output {}.", label,
                    grid_.stages()[stage - 1].name, ready(stage - 1, cells), ready(stage, cells)));
  } else {
    finding.evidence.push_back(
        fmt::format("No queue before {} is known to run empty, and its own is ready {} of the time.", label,
                    ready(stage, cells)));
  }
  explain_tasks(grid_, stage, cells, finding);
  return finding;
}

std::optional<Finding> Starvation::price(std::size_t stage, const Tally& tally, bool job_wide,
                                         double run) const {
  const double share = std::min(1.0, tally.lost * static_cast<double>(grid_.bin_width()) / run);
  // Priced costs under the limits for a finding are listed as minor; a mere bound under them says nothing.
  if (share < (priced_ ? 0.01 : job_wide ? 0.1 : 0.03)) return std::nullopt;
  Finding finding = describe(stage, tally.cells, job_wide);
  finding.evidence.push_back(describe_period(grid_, tally.cells) +
                             (job_wide ? "" : describe_turns(grid_, tally.cells)));
  if (priced_) finding.lost_fraction = share;
  finding.upper_bound = priced_;  // A device may still be busy while the host waits.
  const bool one = finding.ranks.size() == 1 || grid_.ranks().size() == 1;
  std::string subject = capitalised(whom(grid_, finding)) + (one ? " starves" : " starve");
  if (2 * tally.rotating_bins > tally.bins) {
    finding.scope = Scope::rotating;
    subject = "The ranks take turns to starve";
  }
  finding.headline = fmt::format("{} for data at stage {}", subject, stage_label(grid_, stage));
  return finding;
}

std::vector<Finding> Starvation::findings(double run) const {
  std::vector<bool> common(grid_.bins());
  const StageCells flagged = standing_out(common);
  const std::vector<bool> culprits = find_culprits(flagged, grid_.ranks().size(), grid_.bins());
  std::map<std::size_t, StageCells> of_culprit;
  std::vector<StageCells> passing(grid_.bins());
  for (const StageCell cell : flagged)
    (culprits[cell.rank] ? of_culprit[cell.rank] : passing[cell.bin]).push_back(cell);

  // Every rank waits for the slowest, so a bin costs its worst rank's loss.
  std::vector<double> innocent_loss(grid_.bins());
  std::map<std::size_t, Tally> job_wide;
  for (std::size_t bin = 0; bin < grid_.bins(); ++bin) {
    StageCells cells = common[bin] ? StageCells() : passing[bin];
    for (std::size_t rank = 0; rank < culprits.size(); ++rank) {
      if (culprits[rank] || std::isnan(loss_.at(rank, bin))) continue;
      innocent_loss[bin] = std::max(innocent_loss[bin], loss_.at(rank, bin));
      if (common[bin]) cells.push_back({rank, bin});
    }
    if (cells.empty()) continue;
    Tally& tally = job_wide[usual_bottleneck(cells)];
    tally.cells.insert(tally.cells.end(), cells.begin(), cells.end());
    tally.lost += innocent_loss[bin];
    tally.rotating_bins += common[bin] ? 0 : 1;
    ++tally.bins;
  }

  std::map<std::size_t, Tally> of_ranks;
  for (const auto& [rank, cells] : of_culprit) {
    StageCells& all = of_ranks[usual_bottleneck(cells)].cells;
    all.insert(all.end(), cells.begin(), cells.end());
  }
  for (auto& [stage, tally] : of_ranks) {
    std::vector<double> worst = innocent_loss;
    for (const StageCell cell : tally.cells) worst[cell.bin] = std::max(worst[cell.bin], loss_.at(cell));
    for (std::size_t bin = 0; bin < worst.size(); ++bin) tally.lost += worst[bin] - innocent_loss[bin];
  }

  std::vector<Finding> found;
  for (const auto* tallies : {&of_ranks, &job_wide}) {
    for (const auto& [stage, tally] : *tallies) {
      if (auto finding = price(stage, tally, tallies == &job_wide, run)) found.push_back(std::move(*finding));
    }
  }
  return found;
}

std::optional<Finding> Starvation::explain(const Finding& wait) const {
  std::vector<Interval> times;
  for (const Episode& episode : wait.episodes) {
    if (episode.time && grid_.wall_clock()) times.push_back(*episode.time);
  }
  const IntervalSet held(std::move(times));
  StageCells cells;
  for (std::size_t rank = 0; rank < grid_.ranks().size(); ++rank) {
    if (!wait.ranks.empty() && !std::ranges::binary_search(wait.ranks, grid_.ranks()[rank])) continue;
    for (std::size_t bin = 0; bin < grid_.bins(); ++bin) {
      const bool then = held.empty() || !held.touching(grid_.span({bin, bin})).empty();
      if (then && loss_.at(rank, bin) >= threshold()) cells.push_back({rank, bin});
    }
  }
  if (cells.empty()) return std::nullopt;
  return describe(usual_bottleneck(cells), cells, wait.ranks.empty());
}

}  // namespace laggard
