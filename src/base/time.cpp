#include "base/time.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

namespace laggard {
namespace {

bool is_digit(char c) {
  return static_cast<unsigned>(c - '0') < 10;
}

/// Removes "e-3" from the end of `text` and adds it to `power`.
bool take_exponent(std::string_view& text, std::size_t mark, int& power) {
  std::string_view digits = text.substr(mark + 1);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  short exponent = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
  power += exponent;
  text = text.substr(0, mark);
  return error == std::errc() && end == digits.data() + digits.size();
}

/// Appends the digits at `at` to `value`, eight at a time where it can, and returns where they end.
[[gnu::always_inline]] inline const char* take_digits(const char* at, const char* end, std::uint64_t& value) {
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  for (; std::endian::native == std::endian::little && end - at >= 8; at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    word ^= '0' * kEachByte;
    if (((word | (word + 0x76 * kEachByte)) & 0x80 * kEachByte) != 0) break;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
    value = value * 100'000'000 + ((word * 10'000 + (word >> 32)) & 0xFFFFFFFF);
  }
  for (; at != end && is_digit(*at); ++at) value = value * 10 + static_cast<unsigned>(*at - '0');
  return at;
}

/// The form of nearly every number in a trace: no sign, no exponent, and nothing to round. Else -1.
[[gnu::always_inline]] inline std::int64_t parse_plain(std::string_view text, int power) {
  constexpr int kDigitsThatFit = 19;
  const char* const start = text.data();
  const char* const end = start + text.size();
  std::uint64_t value = 0;
  const char* const point = take_digits(start, end, value);
  if (point == start || point - start + power > kDigitsThatFit) return -1;
  std::ptrdiff_t zeros = power;
  if (point != end) {
    if (*point != '.' || take_digits(point + 1, end, value) != end) return -1;
    zeros -= end - point - 1;
  }
  if (zeros < 0) return -1;
  for (; zeros > 0; --zeros) value *= 10;
  return value <= static_cast<std::uint64_t>(kLatestTime) ? static_cast<std::int64_t>(value) : -1;
}

[[gnu::noinline]] std::optional<std::int64_t> parse_any(std::string_view text, int power) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);

  std::size_t point = std::string_view::npos;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_digit(text[i])) continue;
    if (text[i] == '.' && point == std::string_view::npos) {
      point = i;
    } else if ((text[i] != 'e' && text[i] != 'E') || !take_exponent(text, i, power)) {
      return std::nullopt;
    }
  }
  if (text.empty() || text == ".") return std::nullopt;

  constexpr std::uint64_t kLimit = kLatestTime;
  auto places = static_cast<std::int64_t>(std::min(point, text.size())) + power;
  std::uint64_t value = 0;
  for (const char c : text) {
    if (c == '.') continue;
    if (places <= 0) {
      value += places == 0 && c >= '5' ? 1 : 0;
      break;
    }
    if (value > kLimit / 10) return std::nullopt;
    value = value * 10 + static_cast<unsigned>(c - '0');
    --places;
  }
  for (; places > 0 && value != 0; --places) {
    if (value > kLimit / 10) return std::nullopt;
    value *= 10;
  }
  if (value > kLimit) return std::nullopt;
  return negative ? -static_cast<std::int64_t>(value) : static_cast<std::int64_t>(value);
}

}  // namespace

std::int64_t parse_scaled_or_unknown(std::string_view text, int power) {
  const std::int64_t plain = parse_plain(text, power);
  return plain >= 0 ? plain : parse_any(text, power).value_or(kUnknownTime);
}

}  // namespace laggard
