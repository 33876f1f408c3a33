#include "diagnose/blame/step_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/statistics.h"
#include "base/text.h"
#include "diagnose/thresholds.h"

namespace laggard {
namespace {

/// A restarted job may repeat step numbers; only the last rising run of them is compared.
std::size_t last_rising_run(const RankSummary& rank) {
  std::size_t first = rank.steps.empty() ? 0 : rank.steps.size() - 1;
  while (first > 0 && rank.steps[first - 1].number < rank.steps[first].number) --first;
  return first;
}

std::vector<std::int64_t> whole_step_numbers(const RankSummary& rank) {
  std::vector<std::int64_t> numbers;
  for (const StepSummary& step : std::span(rank.steps).subspan(last_rising_run(rank))) {
    if (step.complete) numbers.push_back(step.number);
  }
  return numbers;
}

}  // namespace

StepTable::StepTable(Analysis& analysis) : analysis_(analysis) {
  choose_rows(analysis.notes);
  if (ranks_.empty()) return;
  if (has_steps_) {
    choose_columns(analysis.notes);
    index_steps();
    drop_warm_up(analysis.notes);
  } else {
    numbers_ = {0};
    steps_.assign(rows(), 0);
  }
  sum_transfers();
  find_always_last();
  for (std::size_t row = 0; row < rows(); ++row) {
    for (std::size_t column = 0; column < columns(); ++column)
      mean_step_ += static_cast<double>(time(row, column).total());
  }
  mean_step_ /= static_cast<double>(std::max<std::size_t>(1, rows() * columns()));
}

void StepTable::choose_rows(std::vector<std::string>& notes) {
  const std::vector<RankSummary>& all = analysis_.capture.ranks;
  matched_ = !analysis_.matching.matches.empty();
  const auto tied = [&](std::uint32_t index) {
    return !matched_ || std::ranges::any_of(analysis_.matching.match_of[index],
                                            [](std::uint32_t match) { return match != kUnmatched; });
  };
  for (std::uint32_t index = 0; index < all.size(); ++index)
    has_steps_ |= !all[index].steps.empty() && tied(index);
  std::vector<int> left_out;
  for (std::uint32_t index = 0; index < all.size(); ++index) {
    if (!all[index].total || all[index].total->total() <= 0) continue;
    if (tied(index) && all[index].steps.empty() != has_steps_) {
      ranks_.push_back(index);
    } else {
      left_out.push_back(all[index].rank());
    }
  }
  if (!left_out.empty()) {
    notes.push_back(
        fmt::format("Not judged: {}, whose record lacks the steps or collectives that the others have.",
                    format_ranks(left_out)));
  }
}

/// Keeps the steps that all ranks have, but gives up a rank before giving up half of the steps.
void StepTable::choose_columns(std::vector<std::string>& notes) {
  std::vector<std::uint32_t> by_length = std::exchange(ranks_, {});
  std::ranges::stable_sort(by_length, {},
                           [&](std::uint32_t index) { return analysis_.capture.ranks[index].steps.size(); });
  numbers_ = whole_step_numbers(analysis_.capture.ranks[by_length[by_length.size() / 2]]);
  const std::size_t usual = numbers_.size();
  std::vector<int> left_out;
  for (auto index = by_length.rbegin(); index != by_length.rend(); ++index) {
    std::vector<std::int64_t> common;
    std::ranges::set_intersection(numbers_, whole_step_numbers(analysis_.capture.ranks[*index]),
                                  std::back_inserter(common));
    if (2 * common.size() < usual || common.empty()) {
      left_out.push_back(analysis_.capture.ranks[*index].rank());
    } else {
      ranks_.push_back(*index);
      numbers_ = std::move(common);
    }
  }
  std::ranges::sort(ranks_);
  std::ranges::sort(left_out);
  if (!left_out.empty())
    notes.push_back(fmt::format("Not judged: {}, with too few of the steps that the others have.",
                                format_ranks(left_out)));
}

void StepTable::index_steps() {
  steps_.clear();
  steps_.reserve(rows() * columns());
  for (std::size_t row = 0; row < rows(); ++row) {
    std::size_t step = last_rising_run(rank(row));
    for (const std::int64_t number : numbers_) {
      while (rank(row).steps[step].number != number) ++step;
      steps_.push_back(step);
    }
  }
}

void StepTable::drop_warm_up(std::vector<std::string>& notes) {
  constexpr std::size_t kMostWarmUpSteps = 2;
  constexpr std::size_t kStepsCompared = 5;
  if (rows() == 0 || columns() < kMostWarmUpSteps + 2 || numbers_.front() > 1) return;
  std::vector<double> lengths(std::min(columns(), kMostWarmUpSteps + kStepsCompared));
  for (std::size_t column = 0; column < lengths.size(); ++column) {
    for (std::size_t row = 0; row < rows(); ++row)
      lengths[column] = std::max(lengths[column], static_cast<double>(time(row, column).total()));
  }
  const double usual = median({lengths.begin() + kMostWarmUpSteps, lengths.end()});
  std::size_t slow = 0;
  double taken = 0;
  while (slow < kMostWarmUpSteps && lengths[slow] > threshold::kWarmUp * usual) taken += lengths[slow++];
  if (slow == 0) return;
  notes.push_back(fmt::format("The first {} took {}, and {} left out as warm-up.",
                              slow == 1 ? "step" : "two steps", format_duration(taken),
                              slow == 1 ? "is" : "are"));
  numbers_.erase(numbers_.begin(), numbers_.begin() + static_cast<std::ptrdiff_t>(slow));
  index_steps();
}

void StepTable::sum_transfers() {
  transfers_.assign(rows() * columns(), 0);
  for (std::size_t row = 0; row < rows(); ++row) {
    const std::vector<std::uint32_t>& match_of = analysis_.matching.match_of[ranks_[row]];
    std::size_t column = 0;
    for (std::size_t i = 0; i < match_of.size(); ++i) {
      const int step = has_steps_ ? rank(row).collectives[i].step : 0;
      if (match_of[i] == kUnmatched || step == kNoStep) continue;
      while (column < columns() && std::cmp_less(step_index(row, column), step)) ++column;
      const Match& match = analysis_.matching.matches[match_of[i]];
      if (column < columns() && std::cmp_equal(step_index(row, column), step) && match.whole()) {
        transfers_[row * columns() + column] += static_cast<float>(match.transfer);
      }
    }
  }
}

void StepTable::find_always_last() {
  for (const std::uint32_t index : ranks_) {
    double matches = 0;
    double last = 0;
    double log_chance = std::log(static_cast<double>(rows()));
    for (const std::uint32_t id : analysis_.matching.match_of[index]) {
      if (id == kUnmatched) continue;
      const Match& match = analysis_.matching.matches[id];
      ++matches;
      if (match.last.rank != index || match.wait <= analysis_.ranks[index].clock.error) continue;
      ++last;
      log_chance -= std::log(match.member_count);
    }
    always_last_.push_back(last >= threshold::kAlwaysLast * matches &&
                           log_chance < 2 * std::log(threshold::kChanceOfCoincidence));
  }
}

Interval StepTable::span(std::size_t row, std::size_t column) const {
  const Interval own = has_steps_ ? rank(row).steps[step_index(row, column)].span : rank(row).program.span;
  return {diagnosis(row).clock.align(own.start), diagnosis(row).clock.align(own.end)};
}

double StepTable::waiting(std::size_t row, std::size_t column) const {
  if (!diagnosis(row).total_waiting) return NAN;
  return static_cast<double>(has_steps_ ? diagnosis(row).waiting[step_index(row, column)]
                                        : *diagnosis(row).total_waiting);
}

float StepTable::spent(Cause cause, std::size_t row, std::size_t column) const {
  if (cause == Cause::communication) return transfers_[row * columns() + column];
  if (rank(row).device) return rank(row).program.step_work[step_index(row, column)][cause];
  const Breakdown& parts = time(row, column);
  return static_cast<float>(cause == Cause::input     ? parts.input
                            : cause == Cause::compute ? parts.compute
                            : cause == Cause::host    ? parts.host
                                                      : parts.checkpoint);
}

}  // namespace laggard
