#include "report/timeline/rank_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace laggard {
namespace {

[[noreturn]] void refuse_steps(const std::vector<RankView>& views) {
  std::int64_t first = INT64_MAX;
  std::int64_t last = INT64_MIN;
  for (const RankView& view : views) {
    for (const StepSummary& step : view.summary().steps) {
      first = std::min(first, step.number);
      last = std::max(last, step.number);
    }
  }
  if (first > last)
    throw Error("--steps: the input shows no steps; leave the option out to export all of it");
  throw Error(fmt::format("--steps: none of these is in the input, which has steps {}-{}", first, last));
}

}  // namespace

RankView::RankView(const Analysis& analysis, std::size_t index, const NumberList& steps)
    : analysis_(&analysis), index_(index), steps_(&steps), whole_(steps.everything()) {
  std::vector<Interval> spans;
  for (const StepSummary& step : summary().steps) {
    if (steps.contains(step.number)) spans.push_back(step.span);
  }
  window_ = IntervalSet(std::move(spans));
}

Interval RankView::aligned(Interval span) const {
  return {clock().align(span.start), clock().align(std::max(span.start, span.end))};
}

std::optional<Interval> RankView::extent() const {
  if (window_.empty()) return std::nullopt;
  return aligned({window_.intervals().front().start, window_.intervals().back().end});
}

std::optional<Interval> RankView::place(Interval span) const {
  if (whole_) return aligned(span);
  const std::span<const Interval> touched =
      window_.touching({span.start, std::max(span.end, span.start + 1)});
  if (touched.empty()) return std::nullopt;
  return aligned({std::max(span.start, touched.front().start), std::min(span.end, touched.back().end)});
}

std::optional<Interval> RankView::place(Interval span, Nanos launch) const {
  if (!whole_ && !window_.contains(launch == kUnknownTime ? span.start : launch)) return std::nullopt;
  return aligned(span);
}

std::optional<Interval> RankView::place(const CollectiveSummary& collective) const {
  if (collective.step == kNoStep) return place({collective.start, collective.end}, kUnknownTime);
  if (!steps_->contains(summary().steps[collective.step].number)) return std::nullopt;
  return aligned({collective.start, collective.end});
}

std::optional<Interval> RankView::place(const StepSummary& step) const {
  return steps_->contains(step.number) ? std::optional(aligned(step.span)) : std::nullopt;
}

const Match* RankView::match(std::size_t collective) const {
  const Matching& matching = analysis_->matching;
  if (index_ >= matching.match_of.size() || collective >= matching.match_of[index_].size()) return nullptr;
  const std::uint32_t at = matching.match_of[index_][collective];
  return at != kUnmatched && matching.matches[at].member_count > 1 ? &matching.matches[at] : nullptr;
}

std::vector<RankView> select_ranks(const Analysis& analysis, const Selection& selection) {
  std::vector<int> present;
  std::vector<RankView> views;
  for (const RankSummary& rank : analysis.capture.ranks) {
    if (selection.ranks.contains(rank.rank())) views.emplace_back(analysis, present.size(), selection.steps);
    present.push_back(rank.rank());
  }
  if (views.empty() && !present.empty()) {
    throw Error("--ranks: none of these is in the input, which has " + format_ranks(present));
  }
  if (!selection.steps.everything() && std::ranges::all_of(views, &RankView::empty)) refuse_steps(views);
  std::erase_if(views, [](const RankView& view) { return view.empty(); });
  return views;
}

}  // namespace laggard
