#include "import/ascend/hccl.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "base/rank_name.h"
#include "base/text.h"
#include "import/ascend/host.h"

namespace laggard {
namespace {

/// HCCL counts one member's share where the buffers differ in size.
std::int64_t buffer_bytes(Operation operation, std::int64_t counted, std::int64_t members) {
  switch (operation) {
    case Operation::all_gather:
    case Operation::reduce_scatter:
    case Operation::gather:
    case Operation::scatter:
      break;
    case Operation::all_to_all:  // its variants count differently, and the profile does not say how
      return -1;
    default:
      members = 1;
  }
  std::int64_t bytes = 0;
  return counted > 0 && members > 0 && !__builtin_mul_overflow(counted, members, &bytes) ? bytes : -1;
}

template <typename Element>
std::optional<int> small_number(const Element& element) {
  std::int64_t number = 0;
  if (element.get(number) != simdjson::SUCCESS || number < 0 || number > kMostRanks) return std::nullopt;
  return static_cast<int>(number);
}

Group read_parallel_group(std::string_view key, simdjson::dom::element description) {
  Group group{std::string(key)};
  if (std::string_view label; description["group_name"].get(label) == simdjson::SUCCESS) group.label = label;
  if (simdjson::dom::array members; description["global_ranks"].get(members) == simdjson::SUCCESS) {
    for (simdjson::dom::element member : members) {
      if (const auto rank = small_number(member)) group.ranks.push_back(*rank);
    }
  }
  std::ranges::sort(group.ranks);
  group.ranks.erase(std::ranges::unique(group.ranks).begin(), group.ranks.end());
  group.everyone = group.label == "default_group";
  return group;
}

}  // namespace

void read_parallel_groups(std::string_view json, RankInfo& rank) {
  simdjson::dom::parser parser;
  simdjson::dom::object groups;
  if (parser.parse(json.data(), json.size()).get(groups) != simdjson::SUCCESS) {
    throw Error("parallel_group_info is not a JSON object");
  }
  for (const auto [key, description] : groups) {
    const Group& group = rank.groups.emplace_back(read_parallel_group(key, description));
    if (group.everyone && !group.ranks.empty()) rank.world_size = static_cast<int>(group.ranks.size());
    if (group.label == "pp" && group.ranks.size() > 1)
      rank.pipeline_stage = small_number(description["group_rank"]);
  }
}

void read_distributed_arguments(std::string_view json, RankInfo& rank) {
  simdjson::dom::parser parser;
  const auto size = small_number(parser.parse(json.data(), json.size())["world_size"]);
  if (size > 0) rank.world_size = size;
}

int hccl_element_size(std::string_view type) {
  // "FP8E4M3" has 8 bits: only the first number counts.
  const std::size_t first = type.find_first_of("0123456789");
  if (first == std::string_view::npos) return 0;
  const std::string_view bits = type.substr(first, type.find_first_not_of("0123456789", first) - first);
  return number_between<std::uint8_t>(bits, "", "").value_or(0) / 8;
}

std::string hccl_group_digits(std::string_view group) {
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  for (const unsigned char letter : group) {
    high = high * 29 + letter;
    low = low * 131 + letter;
  }
  return fmt::format("{:03}", (std::uint64_t{high} << 32 | low) % 1000);
}

HcclName split_hccl_name(std::string_view name) {
  // From the right: the iteration, the sequence and the group's digits.
  std::string_view numbers[3];
  std::string_view type = name;
  for (std::string_view& number : numbers) {
    const std::size_t cut = type.rfind('_');
    if (cut == std::string_view::npos) return {name};
    number = type.substr(cut + 1);
    type = type.substr(0, cut);
  }
  const auto sequence = number_between<std::int64_t>(numbers[1], "", "");
  if (!sequence) return {name};
  while (type.ends_with('_')) type.remove_suffix(1);
  // A graph that is run again repeats its sequence under the next iteration.
  return {type, numbers[2], numbers[0] == "0" || numbers[0] == "1" ? *sequence : -1};
}

int HcclWriter::group(std::string_view name) {
  std::vector<Group>& groups = events_.info.groups;
  if (name.empty() || name == "N/A") return kNoGroup;
  if (groups_.empty()) {
    for (int index = 0; index < std::ssize(groups); ++index) groups_.emplace(groups[index].name, index);
  }
  const auto [entry, added] = groups_.emplace(name, static_cast<int>(groups.size()));
  if (added) groups.push_back({std::string(name)});
  return entry->second;
}

std::uint16_t HcclWriter::lane(int group) {
  const auto [entry, added] = lanes_.try_emplace(group);
  if (added) {
    const Group* known = group == kNoGroup ? nullptr : &events_.info.groups[group];
    entry->second =
        add_track(events_.streams,
                  known == nullptr ? "HCCL" : "HCCL " + (known->label.empty() ? known->name : known->label));
  }
  return entry->second;
}

void HcclWriter::add(const HcclOperator& op) {
  const HcclName name = split_hccl_name(op.name);
  auto type = types_.find(name.type);
  if (type == types_.end()) {
    type =
        types_.emplace(name.type, Type{events_.names.intern(name.type), classify_operation(name.type)}).first;
  }
  const Operation operation = type->second.operation;
  const std::int64_t members = op.group == kNoGroup ? 0 : std::ssize(events_.info.groups[op.group].ranks);
  const std::uint16_t stream = lane(op.group);
  events_.device.push_back(
      {op.span.start, op.span.end, op.launch, type->second.name, stream, DeviceKind::communication});
  events_.collectives.push_back({.start = op.span.start,
                                 .end = op.span.end,
                                 .launch = op.launch,
                                 .bytes = buffer_bytes(operation, op.counted_bytes, members),
                                 .sequence = name.sequence,
                                 .group = op.group,
                                 .lane = stream,
                                 .operation = operation,
                                 .on_device = true});
}

void HcclWriter::finish() {
  // The profiler numbers each rank's operators of a group in turn. The numbers agree across ranks only while
  // every member takes part in every operator.
  const std::vector<Group>& groups = events_.info.groups;
  std::vector<bool> misnumbered(groups.size());
  for (Collective& collective : events_.collectives) {
    if (collective.group == kNoGroup) continue;
    const std::vector<int>& members = groups[collective.group].ranks;
    const bool single = collective.operation == Operation::send || collective.operation == Operation::receive;
    if (single && members.size() == 2 && events_.info.rank) {
      collective.peer = members[members[0] == *events_.info.rank ? 1 : 0];
    }
    if (collective.sequence < 0 || single ||
        (is_point_to_point(collective.operation) && members.size() != 2)) {
      misnumbered[collective.group] = true;
    }
  }
  for (Collective& collective : events_.collectives) {
    if (collective.group == kNoGroup || misnumbered[collective.group]) collective.sequence = -1;
  }
}

}  // namespace laggard
