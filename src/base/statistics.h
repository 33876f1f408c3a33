#pragma once

#include <span>
#include <vector>

namespace laggard {

// Each of these is NaN when there are too few values.

double mean(std::span<const double> values);
/// The sample standard deviation (n - 1).
double standard_deviation(std::span<const double> values);
/// Interpolates linearly between order statistics, as NumPy does by default.
double quantile(std::vector<double> values, double fraction);
double median(std::vector<double> values);
/// The median absolute deviation, scaled to estimate a normal distribution's standard deviation.
double robust_deviation(std::vector<double> values);
double correlation(std::span<const double> first, std::span<const double> second);

}  // namespace laggard
