#pragma once

#include <optional>
#include <vector>

#include "model/analysis.h"
#include "report/timeline/selection.h"

namespace laggard {

/// The chosen steps of one rank.
class RankView {
 public:
  /// `index` is into Capture::ranks.
  RankView(const Analysis& analysis, std::size_t index, const NumberList& steps);

  std::size_t index() const { return index_; }
  const RankSummary& summary() const { return analysis_->capture.ranks[index_]; }
  const Clock& clock() const { return analysis_->ranks[index_].clock; }
  /// True when steps were chosen and this rank has none of them.
  bool empty() const { return !whole_ && window_.empty(); }
  /// From the start of the first chosen step to the end of the last, aligned. Empty if the rank has no steps.
  std::optional<Interval> extent() const;

  // These take times on the rank's own clock and give aligned ones; empty if the event is not chosen.

  /// For what happens on the host. What begins before the chosen steps or outlasts them is cut to them.
  std::optional<Interval> place(Interval span) const;
  /// For work that belongs to the step of its launch, whenever it runs.
  std::optional<Interval> place(Interval span, Nanos launch) const;
  std::optional<Interval> place(const CollectiveSummary& collective) const;
  std::optional<Interval> place(const StepSummary& step) const;

  /// The match of one of the rank's collectives; null unless another rank was seen in it too.
  const Match* match(std::size_t collective) const;

 private:
  Interval aligned(Interval span) const;

  const Analysis* analysis_;
  std::size_t index_;
  const NumberList* steps_;
  bool whole_;
  IntervalSet window_;
};

/// The chosen ranks that have any of the chosen steps. Throws an Error that says what there is if none has.
/// The views refer to both arguments.
std::vector<RankView> select_ranks(const Analysis& analysis, const Selection& selection);

}  // namespace laggard
