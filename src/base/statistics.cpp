#include "base/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace laggard {

double mean(std::span<const double> values) {
  if (values.empty()) return NAN;
  return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L) / values.size());
}

double standard_deviation(std::span<const double> values) {
  if (values.size() < 2) return NAN;
  const double centre = mean(values);
  long double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(static_cast<double>(squares / (values.size() - 1)));
}

double quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return NAN;
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), below, values.end());
  const double weight = position - std::floor(position);
  if (weight == 0) return *below;
  return *below + weight * (*std::min_element(below + 1, values.end()) - *below);
}

double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

double robust_deviation(std::vector<double> values) {
  constexpr double kNormalScale = 1.4826;
  const double centre = median(values);
  for (double& value : values) value = std::abs(value - centre);
  return kNormalScale * median(std::move(values));
}

double correlation(std::span<const double> first, std::span<const double> second) {
  if (first.size() != second.size() || first.size() < 2) return NAN;
  const double first_mean = mean(first);
  const double second_mean = mean(second);
  double products = 0;
  for (std::size_t i = 0; i < first.size(); ++i)
    products += (first[i] - first_mean) * (second[i] - second_mean);
  return products /
         (static_cast<double>(first.size() - 1) * standard_deviation(first) * standard_deviation(second));
}

}  // namespace laggard
