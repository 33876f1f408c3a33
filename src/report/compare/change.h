#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>

namespace laggard {

/// How the mean of a measure moved between two runs.
struct Change {
  double before = 0;
  double after = 0;
  /// Half the width of the 95% confidence interval of the difference. Empty with one step in each run.
  std::optional<double> noise;

  double difference() const { return after - before; }
  double relative() const { return difference() / before; }
  /// Empty if the noise is unknown.
  std::optional<bool> significant() const {
    return noise ? std::optional(std::abs(difference()) > *noise) : std::nullopt;
  }
};

/// Whose variation from step to step counts as noise.
enum class NoiseFrom : std::uint8_t { both, before, after };

/// Welch's test on two series in order of time, neither empty, allowing for neighbours being alike.
Change measure_change(std::span<const double> before, std::span<const double> after,
                      NoiseFrom source = NoiseFrom::both);

}  // namespace laggard
