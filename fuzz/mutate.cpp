#include "mutate.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <random>

namespace laggard::fuzz {
namespace {

using Random = std::mt19937_64;

/// Near a power of two, perhaps counted in micro- or whole seconds.
std::uint64_t extreme_integer(Random& random) {
  constexpr std::array kBits{0, 1, 2, 8, 16, 20, 24, 31, 32, 40, 48, 53, 55, 56, 60, 61, 62, 62, 62, 63, 63};
  constexpr std::array<std::uint64_t, 5> kUnits{1, 1, 1, 1'000, 1'000'000'000};
  return (std::uint64_t{1} << kBits[random() % kBits.size()]) / kUnits[random() % kUnits.size()] -
         random() % 3;
}

std::string extreme_text(Random& random) {
  constexpr std::array kReals{"0", "0", "1e-9", "1e-320", "1e18", "1e38", "1.7e308", "1e999", "nan", "inf"};
  const std::string sign = random() % 5 == 0 ? "-" : "";
  return sign +
         (random() % 3 == 0 ? kReals[random() % kReals.size()] : std::to_string(extreme_integer(random)));
}

void replace_decimal(std::string& input, Random& random) {
  constexpr const char* kNumber = "0123456789.";
  const std::size_t digit = input.find_first_of("0123456789", random() % input.size());
  if (digit == std::string::npos) return;
  const std::size_t start = input.find_last_not_of(kNumber, digit) + 1;
  const std::string old = input.substr(start, input.find_first_not_of(kNumber, digit) - start);
  const std::string value = extreme_text(random);
  input.replace(start, old.size(), value);
  if (old.size() < 2 || random() % 3 != 0) return;
  // Sums overflow only when a value recurs.
  for (std::size_t at = input.find(old); at != std::string::npos; at = input.find(old, at + value.size()))
    input.replace(at, old.size(), value);
}

void replace_varint(std::string& input, Random& random) {
  const std::size_t start = random() % input.size();
  std::size_t last = start;
  while (last + 1 < input.size() && (input[last] & 0x80) != 0) ++last;
  std::string bytes;
  std::uint64_t value = extreme_integer(random);
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  input.replace(start, last + 1 - start, bytes + static_cast<char>(value));
}

}  // namespace

void mutate_numbers(std::string& input, unsigned seed) {
  Random random(seed);
  const bool binary = std::ranges::count_if(input, [](unsigned char c) { return c >= 0x80; }) > 16;
  for (auto left = 1 + random() % (binary ? 2 : 6); left > 0 && !input.empty(); --left)
    binary ? replace_varint(input, random) : replace_decimal(input, random);
}

}  // namespace laggard::fuzz
