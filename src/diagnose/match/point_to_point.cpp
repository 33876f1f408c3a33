#include "diagnose/match/point_to_point.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnose/match/pairing.h"

namespace laggard {
namespace {

constexpr std::size_t kNeighboursTried = 32;
/// How far apart the ends of a send and its receive may lie.
constexpr Nanos kEndsApartOnHost = 5 * kMillisecond;
constexpr Nanos kEndsApartOnDevice = 500 * kMicrosecond;

struct LooseEnd {
  Interval span;
  Member member;
  const CollectiveKind* kind = nullptr;
  Nanos tolerance = 0;
};

bool may_be_partners(const LooseEnd& a, const LooseEnd& b) {
  const bool opposite =
      a.kind->operation != b.kind->operation || a.kind->operation == Operation::send_receive;
  const bool same_size = a.kind->bytes < 0 || b.kind->bytes < 0 || a.kind->bytes == b.kind->bytes;
  return a.member.rank != b.member.rank && opposite && same_size &&
         std::abs(a.span.end - b.span.end) <= std::max(a.tolerance, b.tolerance);
}

std::vector<LooseEnd> loose_ends(const Analysis& analysis) {
  std::vector<LooseEnd> ends;
  for (std::uint32_t r = 0; r < analysis.ranks.size(); ++r) {
    const RankSummary& rank = analysis.capture.ranks[r];
    const Clock& clock = analysis.ranks[r].clock;
    for (std::uint32_t i = 0; i < rank.collectives.size(); ++i) {
      if (analysis.matching.match_of[r][i] != kUnmatched) continue;
      const CollectiveSummary& collective = rank.collectives[i];
      const CollectiveKind& kind = rank.kind_of(collective);
      if (!is_point_to_point(kind.operation) || kind.peer != kNoPeer) continue;
      ends.push_back({{clock.align(collective.start), clock.align(collective.end)},
                      {r, i},
                      &kind,
                      clock.error + (kind.on_device ? kEndsApartOnDevice : kEndsApartOnHost)});
    }
  }
  std::ranges::stable_sort(ends, {}, [](const LooseEnd& end) { return end.span.end; });
  return ends;
}

struct Couple {
  std::size_t first = 0;
  std::size_t second = 0;
  Nanos apart = 0;
};

/// Takes the closest couples first.
std::vector<Couple> choose_couples(std::vector<Couple> candidates, std::size_t ends) {
  std::ranges::stable_sort(candidates, {}, &Couple::apart);
  std::vector<bool> taken(ends);
  std::erase_if(candidates, [&](const Couple& couple) {
    if (taken[couple.first] || taken[couple.second]) return true;
    taken[couple.first] = taken[couple.second] = true;
    return false;
  });
  return candidates;
}

}  // namespace

void match_known_peers(const Capture& capture, Matching& matching) {
  struct Route {
    Channel sends;
    Channel receives;
    const Group* group = nullptr;
  };
  std::map<std::tuple<int, int, std::string_view>, Route> routes;
  for (std::uint32_t r = 0; r < capture.ranks.size(); ++r) {
    const RankSummary& rank = capture.ranks[r];
    std::vector<Channel*> channel_of_kind;
    for (const CollectiveKind& kind : rank.collective_kinds) {
      Channel*& channel = channel_of_kind.emplace_back();
      const bool sends = kind.operation == Operation::send;
      if (kind.peer == kNoPeer || kind.peer == rank.rank() ||
          (!sends && kind.operation != Operation::receive))
        continue;
      const Group* group = kind.group == kNoGroup ? nullptr : &rank.info.groups[kind.group];
      Route& route = routes[{sends ? rank.rank() : kind.peer, sends ? kind.peer : rank.rank(),
                             group == nullptr ? std::string_view() : group->name}];
      route.group = group;
      channel = sends ? &route.sends : &route.receives;
      channel->rank_index = r;
      channel->rank = &rank;
    }
    for (std::uint32_t i = 0; i < rank.collectives.size(); ++i) {
      if (Channel* channel = channel_of_kind[rank.collectives[i].kind]) channel->collectives.push_back(i);
    }
  }
  for (const auto& [key, route] : routes) {
    if (route.sends.rank == nullptr || route.receives.rank == nullptr) continue;
    const Pairing pairing = pair_channels(route.sends, route.receives);
    add_matches(route.sends, {&pairing, 1},
                {fmt::format("{} to {}", std::get<0>(key), std::get<1>(key)),
                 route.group == nullptr ? "" : route.group->label},
                2, matching);
  }
}

void match_unknown_peers(Analysis& analysis) {
  const std::vector<LooseEnd> ends = loose_ends(analysis);
  std::vector<Couple> candidates;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    for (std::size_t j = i + 1; j < std::min(ends.size(), i + kNeighboursTried); ++j) {
      if (may_be_partners(ends[i], ends[j]))
        candidates.push_back({i, j, ends[j].span.end - ends[i].span.end});
    }
  }
  // Ranks talk to the same few peers all along, so a pair of ranks that rarely comes up met by chance.
  const auto ranks_of = [&](const Couple& couple) -> std::pair<std::uint32_t, std::uint32_t> {
    return std::minmax(ends[couple.first].member.rank, ends[couple.second].member.rank);
  };
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> meetings;
  std::vector<std::size_t> most_meetings(analysis.ranks.size());
  for (const Couple& couple : choose_couples(candidates, ends.size())) {
    const auto ranks = ranks_of(couple);
    const std::size_t count = ++meetings[ranks];
    for (const std::uint32_t rank : {ranks.first, ranks.second})
      most_meetings[rank] = std::max(most_meetings[rank], count);
  }
  std::erase_if(candidates, [&](const Couple& couple) {
    const auto ranks = ranks_of(couple);
    return 2 * meetings[ranks] < std::min(most_meetings[ranks.first], most_meetings[ranks.second]);
  });

  Matching& matching = analysis.matching;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> group_of;
  for (const Couple& couple : choose_couples(std::move(candidates), ends.size())) {
    const auto [entry, added] = group_of.try_emplace(ranks_of(couple), matching.groups.size());
    const std::vector ranks{analysis.capture.ranks[entry->first.first].rank(),
                            analysis.capture.ranks[entry->first.second].rank()};
    if (added) matching.groups.push_back({fmt::format("{} with {}", ranks[0], ranks[1]), "", ranks});
    const auto index = static_cast<std::uint32_t>(matching.matches.size());
    matching.matches.push_back({.first_member = static_cast<std::uint32_t>(matching.members.size()),
                                .member_count = 2,
                                .group = entry->second,
                                .group_size = 2,
                                .certain = false});
    for (const Member member : {ends[couple.first].member, ends[couple.second].member}) {
      matching.members.push_back(member);
      matching.match_of[member.rank][member.collective] = index;
    }
  }
}

}  // namespace laggard
