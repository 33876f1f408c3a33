#include "diagnose/hang/standstill.h"

#include <algorithm>
#include <map>
#include <set>

namespace laggard::hang {
namespace {

/// Disjoint groups may share a name, so the lowest member is part of a group's identity.
using GroupKey = std::pair<std::string_view, int>;

GroupKey key_of(const Group& group) {
  return {group.name, group.ranks.empty() ? 0 : group.ranks.front()};
}

/// Null if the rank has launched nothing there.
const Ending::Position* find_position(const RankSummary& rank, GroupKey group, int peer, bool sends) {
  for (const Ending::Position& position : rank.info.ending->positions) {
    if (position.peer == peer && position.sends == sends &&
        key_of(rank.info.groups[position.group]) == group) {
      return &position;
    }
  }
  return nullptr;
}

/// A group's recorded members, by the last collective that each launched.
using Progress = std::vector<std::pair<std::int64_t, const RankSummary*>>;

Progress find_progress(const Capture& capture, const Group& group) {
  Progress progress;
  const auto add = [&](const RankSummary* rank, bool known_member) {
    if (rank == nullptr || !rank->info.ending) return;
    const Ending::Position* position = find_position(*rank, key_of(group), kNoPeer, false);
    if (position != nullptr || known_member) progress.emplace_back(position ? position->launched : -1, rank);
  };
  for (const int rank : group.ranks) add(capture.find_rank(rank), true);
  if (group.ranks.empty()) {
    for (const RankSummary& rank : capture.ranks) add(&rank, group.everyone);
  }
  std::ranges::sort(progress, std::greater());
  return progress;
}

class Search {
 public:
  explicit Search(const Capture& capture) : capture_(capture) {}

  /// Whether the position waits for someone, who is then noted.
  bool waits(const RankSummary& rank, const Ending::Position& position) {
    const Group& group = rank.info.groups[position.group];
    if (position.peer != kNoPeer) {
      const RankSummary* peer = capture_.find_rank(position.peer);
      if (peer == nullptr || !peer->info.ending) return false;
      const Ending::Position* other = find_position(*peer, key_of(group), rank.rank(), !position.sends);
      if (other != nullptr && other->launched >= position.launched) return false;
      awaited_.insert(peer);
      return true;
    }
    auto [entry, is_new] = groups_.try_emplace(key_of(group));
    auto& [unnoted, least] = entry->second;
    if (is_new) {
      unnoted = find_progress(capture_, group);
      least = unnoted.empty() ? INT64_MAX : unnoted.back().first;
    }
    for (; !unnoted.empty() && unnoted.back().first < position.launched; unnoted.pop_back()) {
      awaited_.insert(unnoted.back().second);
    }
    return least < position.launched;
  }

  const std::set<const RankSummary*>& awaited() const { return awaited_; }

 private:
  const Capture& capture_;
  std::map<GroupKey, std::pair<Progress, std::int64_t>> groups_;
  std::set<const RankSummary*> awaited_;
};

}  // namespace

Nanos Waiter::waited() const {
  const Ending& ending = *rank->info.ending;
  return std::max<Nanos>(ending.last_seen - std::max(ending.phase_start, position->since), 0);
}

std::vector<const RankSummary*> find_cut_records(const Capture& capture) {
  // A collective that one member finished, and that needs them all, was launched by all.
  std::map<GroupKey, std::int64_t> finished;
  std::int64_t last_step = 0;
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.info.ending) continue;
    if (!rank.steps.empty()) last_step = std::max(last_step, rank.steps.back().number);
    for (const Ending::Position& position : rank.info.ending->positions) {
      std::int64_t& latest = finished[key_of(rank.info.groups[position.group])];
      latest = std::max(latest, position.synchronised);
    }
  }
  std::vector<const RankSummary*> cut;
  for (const RankSummary& rank : capture.ranks) {
    const auto is_behind = [&](const Ending::Position& position) {
      return position.peer == kNoPeer &&
             position.launched < finished[key_of(rank.info.groups[position.group])];
    };
    // A live rank's file may just have been read before the others'.
    if (!rank.info.ending || rank.info.ending->state == Ending::State::running) continue;
    // A killed one may have lost what followed its last step.
    if (!rank.info.ending->detail.empty() ||
        last_step < (rank.steps.empty() ? 0 : rank.steps.back().number) + 2)
      continue;
    if (std::ranges::any_of(rank.info.ending->positions, is_behind)) cut.push_back(&rank);
  }
  return cut;
}

Standstill find_standstill(const Capture& capture) {
  Standstill standstill;
  Search search(capture);
  std::set<const RankSummary*> waiting;
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.info.ending || rank.info.ending->state == Ending::State::finished) continue;
    const Ending::Position* unfinished = nullptr;
    for (const Ending::Position& position : rank.info.ending->positions) {
      if (position.pending < 0) continue;
      unfinished = &position;
      if (search.waits(rank, position) && waiting.insert(&rank).second)
        standstill.waiters.push_back({&rank, &position});
    }
    if (unfinished != nullptr && !waiting.contains(&rank) && rank.info.ending->in_collective) {
      standstill.stuck.push_back({&rank, unfinished});
    }
  }
  for (const RankSummary* rank : search.awaited()) {
    if (!waiting.contains(rank)) standstill.absent.push_back(rank);
  }
  return standstill;
}

}  // namespace laggard::hang
