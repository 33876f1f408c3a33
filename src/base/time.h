#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace laggard {

/// A duration, or a moment since the Unix epoch on the recording host's clock.
using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kDay = 86'400 * kSecond;

/// Marks an absent time in tables too large for std::optional.
inline constexpr Nanos kUnknownTime = std::numeric_limits<Nanos>::min();
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();
/// Readers refuse times beyond this (the year 2096), so that the sum or difference of any two fits, with
/// room for several runs besides.
inline constexpr Nanos kLatestTime = 4'000'000'000 * kSecond;
/// All of one rank's events lie within this time.
inline constexpr Nanos kLongestRun = 400 * kDay;

constexpr double to_seconds(Nanos time) {
  return static_cast<double>(time) / kSecond;
}

/// Reads a decimal number ("12.5", "1.2e3") times 10^`power` exactly, where a double would lose digits.
/// Rounds to the nearest; kUnknownTime if it is not a number or lies beyond kLatestTime.
std::int64_t parse_scaled_or_unknown(std::string_view text, int power);

/// Inline, because GCC returns an optional through memory, which stalls.
inline std::optional<std::int64_t> parse_scaled(std::string_view text, int power) {
  const std::int64_t value = parse_scaled_or_unknown(text, power);
  return value == kUnknownTime ? std::nullopt : std::optional(value);
}

inline std::optional<Nanos> parse_microseconds(std::string_view text) {
  return parse_scaled(text, 3);
}
inline std::optional<Nanos> parse_seconds(std::string_view text) {
  return parse_scaled(text, 9);
}

}  // namespace laggard
