#include "diagnose/blame/hidden_waits.h"

#include <algorithm>
#include <cmath>

#include "diagnose/thresholds.h"

namespace laggard {
namespace {

/// Ranks whose runs differ in length by less than this share are taken to wait for each other.
constexpr double kInStep = 0.05;

/// The rank that spends least on a cause in a step is the one that waited for nobody.
Fix clip_to_least(const StepTable& table, Cause cause) {
  std::vector<float> least(table.columns(), INFINITY);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (std::size_t column = 0; column < table.columns(); ++column)
      least[column] = std::min(least[column], table.spent(cause, row, column));
  }
  return {cause, [&table, cause, least](std::size_t row, std::size_t column) {
            return table.spent(cause, row, column) - least[column];
          }};
}

}  // namespace

HiddenWaits find_hidden_waits(const StepTable& table) {
  if (table.matched() || table.rows() < 2) return {};
  double shortest = INFINITY;
  double longest = 0;
  double most_untraced = 0;
  bool compute_is_opaque = false;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    Breakdown sum;
    for (std::size_t column = 0; column < table.columns(); ++column) sum += table.time(row, column);
    shortest = std::min(shortest, static_cast<double>(sum.total()));
    longest = std::max(longest, static_cast<double>(sum.total()));
    most_untraced = std::max(most_untraced, static_cast<double>(sum.host + sum.communication));
    compute_is_opaque |= table.rank(row).info.waits_hidden || table.rank(row).device;
  }
  if (shortest < (1 - kInStep) * longest) return {};

  HiddenWaits hidden{.causes = {Cause::host}};
  if (compute_is_opaque || most_untraced < threshold::kSmallestGap * longest)
    hidden.causes.push_back(Cause::compute);
  for (const Cause cause : hidden.causes) hidden.corrections.push_back(clip_to_least(table, cause));
  return hidden;
}

}  // namespace laggard
