#include "report/timeline/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace laggard {
namespace {

std::optional<std::pair<std::int64_t, std::int64_t>> parse_number_range(std::string_view text) {
  const char* const end = text.data() + text.size();
  std::int64_t first = 0;
  const auto head = std::from_chars(text.data(), text.data() + text.size(), first);
  if (head.ec != std::errc()) return std::nullopt;
  if (head.ptr == end) return std::pair(first, first);
  if (*head.ptr != '-') return std::nullopt;
  if (head.ptr + 1 == end) return std::pair(first, INT64_MAX);
  std::int64_t last = 0;
  const auto tail = std::from_chars(head.ptr + 1, end, last);
  if (tail.ec != std::errc() || tail.ptr != end || last < first) return std::nullopt;
  return std::pair(first, last);
}

}  // namespace

NumberList NumberList::parse(std::string_view text, std::string_view option) {
  NumberList list;
  if (text == "all") return list;
  for (const std::string_view item : split(text, ',')) {
    const auto range = parse_number_range(trim(item));
    if (!range) {
      throw Error(fmt::format("{}: \"{}\" is not a number or an ascending range; write a list like 0,4-7",
                              option, item));
    }
    list.ranges_.push_back(*range);
  }
  return list;
}

bool NumberList::contains(std::int64_t number) const {
  return everything() || std::ranges::any_of(ranges_, [&](auto range) {
           return range.first <= number && number <= range.second;
         });
}

}  // namespace laggard
