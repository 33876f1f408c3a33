#include "base/time.h"

#include <algorithm>
#include <charconv>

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

}  // namespace

std::optional<std::int64_t> parse_scaled(std::string_view text, int power) {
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

}  // namespace laggard
