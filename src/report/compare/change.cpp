#include "report/compare/change.h"

#include <algorithm>
#include <array>

#include "base/statistics.h"

namespace laggard {
namespace {

/// A stronger likeness of neighbouring steps comes from an episode, which is a change and not noise.
constexpr double kMostAutocorrelation = 0.5;
constexpr std::size_t kFewestForAutocorrelation = 8;

/// The 97.5th percentile of Student's t: a table, then the Cornish-Fisher series.
double student_bound(double freedom) {
  constexpr std::array kFirst{12.706, 4.303, 3.182, 2.776, 2.571};
  if (freedom >= kFirst.size()) return 1.96 + (2.372 + (2.823 + 2.556 / freedom) / freedom) / freedom;
  const double place = std::max(freedom - 1, 0.0);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(kFirst[below], kFirst[below + 1], place - static_cast<double>(below));
}

/// As many independent values would give a mean as uncertain as theirs.
double effective_count(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  if (values.size() < kFewestForAutocorrelation) return count;
  const double lagged = correlation(values.first(values.size() - 1), values.subspan(1));
  const double likeness = lagged > 0 ? std::min(lagged, kMostAutocorrelation) : 0;
  return count * (1 - likeness) / (1 + likeness);
}

/// The variance, less what a shift of level adds to it: that barely shows between neighbours.
double noise_variance(std::span<const double> values) {
  double squares = 0;
  for (std::size_t i = 1; i < values.size(); ++i) squares += std::pow(values[i] - values[i - 1], 2);
  const double between_neighbours = squares / (2 * static_cast<double>(values.size() - 1));
  return std::min(std::pow(standard_deviation(values), 2), between_neighbours / (1 - kMostAutocorrelation));
}

}  // namespace

Change measure_change(std::span<const double> before, std::span<const double> after, NoiseFrom source) {
  Change change{mean(before), mean(after)};
  if (before.size() < 2 && after.size() < 2) return change;
  if (before.size() < 2 || after.size() < 2)
    source = before.size() < 2 ? NoiseFrom::after : NoiseFrom::before;
  if (source != NoiseFrom::both) {
    // Would the other run's mean stand out, if it varied as this one does?
    const auto [known, other] =
        source == NoiseFrom::before ? std::pair(before, after) : std::pair(after, before);
    const double count = effective_count(known);
    const double variance = noise_variance(known) * (1 / count + 1 / effective_count(other));
    change.noise = student_bound(count - 1) * std::sqrt(variance);
    return change;
  }
  double variance = 0;
  double spread = 0;
  for (const std::span<const double> values : {before, after}) {
    const double count = effective_count(values);
    const double of_mean = noise_variance(values) / count;
    variance += of_mean;
    spread += of_mean * of_mean / (count - 1);
  }
  change.noise = variance > 0 ? student_bound(variance * variance / spread) * std::sqrt(variance) : 0;
  return change;
}

}  // namespace laggard
