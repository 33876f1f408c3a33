#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "reduce/overlap.h"

namespace laggard {
namespace {

constexpr int kLargestLayout = 1 << 20;

/// In lower case and without DeviceMesh's "mesh_". The short labels are those of Ascend's MindSpeed.
constexpr std::pair<std::string_view, std::string_view> kKnownDescriptions[] = {
    {"undefined", ""},
    {"default_pg", kWorldMode},
    {"default", kWorldMode},
    // Megatron
    {"data_parallel_group", "dp"},
    {"data_parallel_group_with_cp", "dp_cp"},
    {"data_parallel_group_with_cp_ag", "dp_cp"},
    {"intra_partial_data_parallel_group_with_cp", "dp_cp"},
    {"context_parallel_group", "cp"},
    {"model_parallel_group", "mp"},
    {"tensor_model_parallel_group", "tp"},
    {"pipeline_model_parallel_group", "pp"},
    {"embedding_group", "embd"},
    {"position_embedding_group", "pos_embd"},
    {"tensor_and_data_parallel_group", "tp_dp"},
    {"tensor_and_data_parallel_group_with_cp", "tp_dp_cp"},
    {"tensor_and_context_parallel_group", "tp_cp"},
    {"expert_model_parallel_group", "ep"},
    {"expert_tensor_parallel_group", "etp"},
    {"expert_tensor_and_model_parallel_group", "tp_ep"},
    {"expert_tensor_model_pipeline_parallel_group", "tp_ep_pp"},
    {"expert_data_parallel_group", "edp"},
    {"expert_data_parallel_group_ag", "edp"},
    // FSDP, and the usual names of a mesh's dimensions
    {"fsdp", "dp"},
    {"fsdp_reduce_scatter", "dp"},
    {"ddp", "dp"},
    {"shard", "dp"},
    {"replicate", "dp"},
    {"dp_shard", "dp"},
    {"dp_replicate", "dp"},
    {"data_parallel", "dp"},
    {"dp_shard_cp", "dp_cp"},
    {"efsdp", "edp"},
    {"dp_shard_mod_ep", "edp"},
    {"tensor_parallel", "tp"},
    {"pipeline_parallel", "pp"},
    {"context_parallel", "cp"},
    {"expert_parallel", "ep"},
};

std::optional<int> parse_layout_number(std::string_view text) {
  text = trim(text);
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number >= 0 && number <= kLargestLayout ? std::optional(number) : std::nullopt;
}

/// Empty if `text` is not like "0,2,4-7".
std::vector<int> parse_rule_ranks(std::string_view text) {
  std::vector<int> ranks;
  for (std::string_view item : split(text, ',')) {
    const std::size_t dash = item.find('-');
    const auto first = parse_layout_number(item.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_layout_number(item.substr(dash + 1));
    if (!first || !last || *last < *first || ranks.size() > kLargestLayout) return {};
    for (int rank = *first; rank <= *last; ++rank) ranks.push_back(rank);
  }
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  return ranks;
}

void parse_group_rule(std::string_view text, std::vector<GroupLabelling::Rule>& rules) {
  const auto malformed = [&] {
    return Error(fmt::format("--groups \"{}\" is not like dp=NAME, dp=NAME,NAME, dp=ranks:0,2,4-7 or dp=*",
                             printable(text)));
  };
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) throw malformed();
  const std::string label(trim(text.substr(0, equals)));
  const std::string_view target = trim(text.substr(equals + 1));
  if (label.empty() || target.empty() || contains(target, "=")) throw malformed();
  if (constexpr std::string_view kPrefix = "ranks:"; target.starts_with(kPrefix)) {
    rules.push_back({label, {}, parse_rule_ranks(target.substr(kPrefix.size()))});
    if (rules.back().ranks.empty()) throw malformed();
    return;
  }
  for (std::string_view name : split(target, ',')) {
    if (trim(name).empty()) throw malformed();
    rules.push_back({label, std::string(trim(name)), {}});
  }
}

std::vector<GroupLabelling::Axis> parse_layout_axes(std::string_view text) {
  std::vector<GroupLabelling::Axis> axes;
  std::int64_t ranks = 1;
  for (std::string_view item : split(text, ',')) {
    const std::size_t equals = item.find('=');
    const std::string label(trim(item.substr(0, equals)));
    const int size =
        equals == std::string_view::npos ? 0 : parse_layout_number(item.substr(equals + 1)).value_or(0);
    if (label.empty() || size < 1 || std::ranges::count(axes, label, &GroupLabelling::Axis::label) > 0) {
      throw Error(fmt::format("--layout \"{}\" is not like tp=2,dp=4, with each mode once", printable(text)));
    }
    ranks *= size;
    if (ranks > kLargestLayout) throw Error(fmt::format("--layout has over {} ranks", kLargestLayout));
    axes.push_back({label, size});
  }
  return axes;
}

int ranks_in_layout(const std::vector<GroupLabelling::Axis>& layout) {
  int ranks = 1;
  for (const auto& axis : layout) ranks *= axis.size;
  return ranks;
}

/// The axes along which the members differ, if they fill those axes; otherwise empty.
std::string mode_in_layout(const Group& group, const std::vector<GroupLabelling::Axis>& layout) {
  const int world = ranks_in_layout(layout);
  if (!group.everyone && (group.ranks.empty() || group.ranks.back() >= world)) return {};
  std::vector<std::string_view> spanned;
  int stride = 1;
  int size = 1;
  for (const auto& axis : layout) {
    const auto differs = [&](int rank) {
      return rank / stride % axis.size != group.ranks.front() / stride % axis.size;
    };
    if (axis.size > 1 && (group.everyone || std::ranges::any_of(group.ranks, differs))) {
      spanned.push_back(axis.label);
      size *= axis.size;
    }
    stride *= axis.size;
  }
  if (!group.everyone && size != std::ssize(group.ranks)) return {};
  if (spanned.size() > 1 && size == world) return std::string(kWorldMode);
  const std::string joined = fmt::to_string(fmt::join(spanned, "_"));
  return joined == "tp_pp" ? "mp" : joined;
}

bool rule_names_group(const GroupLabelling::Rule& rule, const Group& group, std::string_view name,
                      const RankInfo& rank) {
  if (rule.ranks.empty()) {
    return rule.group == name || rule.group == group.label || rule.group == mode_of_description(group.label);
  }
  if (!group.everyone || !group.ranks.empty()) return rule.ranks == group.ranks;
  return std::ssize(rule.ranks) == rank.world_size && rule.ranks.back() + 1 == rank.world_size;
}

}  // namespace

GroupLabelling parse_labelling(const std::vector<std::string>& groups, const std::string& layout) {
  GroupLabelling labelling;
  for (const std::string& rule : groups) parse_group_rule(rule, labelling.rules);
  if (!trim(layout).empty()) labelling.layout = parse_layout_axes(layout);
  return labelling;
}

std::string mode_of_description(std::string_view description) {
  description = trim(description);
  // A split inherits its parent's description, but not its purpose.
  if (contains(description, ":split:")) return {};
  if (description.starts_with("mesh_")) description.remove_prefix(5);
  std::string key = lowercase(description);
  if (key.ends_with("_gloo")) key.resize(key.size() - 5);
  for (const auto& [known, mode] : kKnownDescriptions) {
    if (key == known) return std::string(mode);
  }
  return std::string(description);
}

std::vector<std::string> group_names(const RankInfo& rank) {
  std::vector<std::string> names;
  names.reserve(rank.groups.size());
  int unnamed = 0;
  for (const Group& group : rank.groups) {
    names.push_back(group.name.empty() ? fmt::format("unnamed{}", ++unnamed) : group.name);
  }
  return names;
}

void label_groups(RankInfo& rank, const GroupLabelling& labelling) {
  const int layout_size = ranks_in_layout(labelling.layout);
  if (!labelling.layout.empty() && rank.world_size.value_or(layout_size) != layout_size) {
    throw Error(fmt::format("--layout describes {}, but the job has {}", count_of(layout_size, "rank"),
                            *rank.world_size));
  }
  const auto fallback = std::ranges::find(labelling.rules, "*", &GroupLabelling::Rule::group);
  const std::vector<std::string> names = group_names(rank);
  for (std::size_t index = 0; index < names.size(); ++index) {
    Group& group = rank.groups[index];
    const auto rule = std::ranges::find_if(labelling.rules, [&](const auto& candidate) {
      return rule_names_group(candidate, group, names[index], rank);
    });
    if (rule != labelling.rules.end()) {
      group.label = rule->label;
      continue;
    }
    group.label = mode_of_description(group.label);
    if (!labelling.layout.empty() && (group.label.empty() || group.label == kWorldMode)) {
      std::string placed = mode_in_layout(group, labelling.layout);
      if (!placed.empty()) group.label = std::move(placed);
    }
    if (group.label.empty() && fallback != labelling.rules.end()) group.label = fallback->label;
  }
}

}  // namespace laggard
