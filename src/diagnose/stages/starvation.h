#pragma once

#include <optional>
#include <vector>

#include "diagnose/stages/grid.h"

namespace laggard {

/// Where training waits for a pipeline, and for which stage.
class Starvation {
 public:
  explicit Starvation(const StageGrid& grid);

  /// Whether the last stage's queue was measured at all.
  bool visible() const { return loss_.known() > 0; }
  /// `run` is the time, in nanoseconds, that shares are taken of.
  std::vector<Finding> findings(double run) const;
  /// The stage behind a wait that the engine found, if the pipeline starved on those ranks at those times.
  std::optional<Finding> explain(const Finding& wait) const;

 private:
  struct Tally {
    StageCells cells;
    /// In bins.
    double lost = 0;
    std::size_t rotating_bins = 0;
    std::size_t bins = 0;
  };

  double threshold() const;
  StageCells standing_out(std::vector<bool>& common) const;
  std::size_t bottleneck(StageCell cell) const;
  std::size_t usual_bottleneck(const StageCells& cells) const;
  Finding describe(std::size_t stage, const StageCells& cells, bool job_wide) const;
  std::optional<Finding> price(std::size_t stage, const Tally& tally, bool job_wide, double run) const;

  const StageGrid& grid_;
  /// For each stage, the share of the time that its queue was empty, and the share of its capacity in use.
  std::vector<StageMatrix> empty_;
  std::vector<StageMatrix> load_;
  /// The share of the time that training waited, if `priced_`. Otherwise the last queue's empty share, which
  /// only bounds it: a queue is also empty while training works on the batch that came just in time.
  StageMatrix loss_;
  bool priced_ = false;
};

}  // namespace laggard
