#include "import/pfw/fields.h"

#include <algorithm>
#include <charconv>

#include "base/rank_name.h"
#include "base/text.h"
#include "import/io_trace/call_table.h"

namespace laggard {

std::optional<std::int64_t> pfw_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int> stated_rank(const PfwLine& line) {
  if (!line.is_metadata() || line.name != "PR" || line.argument("name") != "rank") return std::nullopt;
  const std::optional<std::int64_t> rank = pfw_integer(line.argument("value"));
  if (!rank || *rank < 0 || *rank >= kMostRanks) return std::nullopt;
  return static_cast<int>(*rank);
}

std::optional<int> power_of_unit(std::string_view unit) {
  if (unit == "NS") return 0;
  if (unit == "US") return 3;
  if (unit == "MS") return 6;
  if (unit == "SEC") return 9;
  return std::nullopt;
}

int power_by_magnitude(std::string_view time) {
  for (const int power : {0, 6, 9}) {
    const std::optional<Nanos> moment = parse_scaled(time, power);
    if (moment > 1'577'836'800 * kSecond && moment < 4'102'444'800 * kSecond) return power;
  }
  return 3;
}

std::string_view summed_argument(const PfwLine& line, std::string_view key, std::string_view sum_key) {
  const std::string_view plain = line.argument(key);
  return plain.empty() ? line.argument(sum_key) : plain;
}

PfwCallType pfw_call_type(std::string_view name) {
  using Bytes = PfwCallType::Bytes;
  const auto* known = std::ranges::find(preload::kCalls, name, &preload::CallInfo::name);
  if (known == std::end(preload::kCalls)) return {};
  const IoKind kind = to_io_kind(known->kind);
  if ((kind != IoKind::read && kind != IoKind::write) || contains(name, "gets") || contains(name, "puts"))
    return {kind};
  if (known->kind == preload::CallKind::read_run || known->kind == preload::CallKind::write_run)
    return {kind, Bytes::one};
  return {kind, contains(name, "fread") || contains(name, "fwrite") ? Bytes::items : Bytes::returned};
}

}  // namespace laggard
