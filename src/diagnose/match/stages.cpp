#include "diagnose/match/stages.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace laggard {
namespace {

std::optional<int> labelled_stage(const RankSummary& rank) {
  for (const Group& group : rank.info.groups) {
    const std::string label = lowercase(group.label);
    if (label != "pp" && label != "mesh_pp" && !label.starts_with("pipeline")) continue;
    if (group.everyone) return rank.rank();
    const auto place = std::ranges::find(group.ranks, rank.rank());
    if (group.ranks.size() > 1 && place != group.ranks.end())
      return static_cast<int>(place - group.ranks.begin());
  }
  return std::nullopt;
}

/// For each rank, the lowest rank that a chain of point-to-point matches leads to.
std::vector<std::uint32_t> find_chains(const Analysis& analysis) {
  std::vector<std::uint32_t> parent(analysis.ranks.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](std::uint32_t rank) {
    while (parent[rank] != rank) rank = parent[rank] = parent[parent[rank]];
    return rank;
  };
  for (const Match& match : analysis.matching.matches) {
    const RankSummary& rank = analysis.capture.ranks[match.last.rank];
    if (match.member_count != 2 ||
        !is_point_to_point(rank.kind_of(rank.collectives[match.last.collective]).operation))
      continue;
    const std::uint32_t first = root(analysis.matching.members[match.first_member].rank);
    const std::uint32_t second = root(analysis.matching.members[match.first_member + 1].rank);
    parent[std::max(first, second)] = std::min(first, second);
  }
  for (std::uint32_t rank = 0; rank < parent.size(); ++rank) parent[rank] = root(rank);
  return parent;
}

}  // namespace

void infer_pipeline_stages(Analysis& analysis) {
  bool any_known = false;
  for (std::size_t i = 0; i < analysis.ranks.size(); ++i) {
    const RankSummary& rank = analysis.capture.ranks[i];
    analysis.ranks[i].pipeline_stage =
        rank.info.pipeline_stage ? rank.info.pipeline_stage : labelled_stage(rank);
    any_known |= analysis.ranks[i].pipeline_stage.has_value();
  }
  if (any_known) return;

  // Every framework numbers a pipeline's ranks in the order of its stages.
  const std::vector<std::uint32_t> chains = find_chains(analysis);
  std::vector<int> length(chains.size());
  std::vector<int> place(chains.size());
  for (std::size_t i = 0; i < chains.size(); ++i) place[i] = length[chains[i]]++;
  const int longest = chains.empty() ? 0 : *std::ranges::max_element(length);
  for (std::size_t i = 0; longest > 1 && i < chains.size(); ++i) {
    if (length[chains[i]] == longest) analysis.ranks[i].pipeline_stage = place[i];
  }
}

}  // namespace laggard
