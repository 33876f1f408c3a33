#include "diagnose/hang/wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace laggard::hang {

std::vector<int> numbers_of(const Ranks& ranks) {
  std::vector<int> numbers;
  numbers.reserve(ranks.size());
  for (const RankSummary* rank : ranks) numbers.push_back(rank->rank());
  return numbers;
}

Ranks ranks_of(const std::vector<Waiter>& waiters) {
  Ranks ranks;
  ranks.reserve(waiters.size());
  for (const Waiter& waiter : waiters) ranks.push_back(waiter.rank);
  return ranks;
}

std::int64_t unfinished_step(const RankSummary& rank) {
  return rank.steps.empty() ? 1 : rank.steps.back().number + 1;
}

std::string subject(const Ranks& ranks) {
  const std::string& host = ranks.front()->info.host;
  const bool one_host =
      std::ranges::all_of(ranks, [&](const RankSummary* rank) { return rank->info.host == host; });
  return capitalised(format_ranks(numbers_of(ranks))) + (one_host && !host.empty() ? " (" + host + ")" : "");
}

std::string describe_end(const RankSummary& rank) {
  const Ending& ending = *rank.info.ending;
  const std::string who = fmt::format("Rank {}", rank.rank());
  const std::int64_t step = unfinished_step(rank);
  const Nanos spent = ending.last_seen - ending.phase_start;
  const std::string phase =
      fmt::format("its last phase was {}{}", ending.phase,
                  spent >= kSecond ? ", for " + format_duration(static_cast<double>(spent)) : "");
  switch (ending.state) {
    case Ending::State::finished:
      return fmt::format("{} exited normally after {}.", who, count_of(step - 1, "step"));
    case Ending::State::running:
      return fmt::format("{} is in step {}, and has been in {} for {}.", who, step, ending.phase,
                         format_duration(static_cast<double>(spent)));
    case Ending::State::failed:
      return fmt::format("{} failed in step {} ({}); {}.", who, step, abbreviate(ending.detail, 200), phase);
    case Ending::State::interrupted:
      return fmt::format("{} was stopped in step {}; {}.", who, step, phase);
    case Ending::State::vanished:
      break;
  }
  if (ending.detail.empty()) return fmt::format("{}'s record breaks off in step {}; {}.", who, step, phase);
  return fmt::format("{} was killed by {} in step {}; {}.", who, ending.detail, step, phase);
}

std::string describe_wait(const std::vector<Waiter>& waiters) {
  const Waiter& longest = *std::ranges::max_element(waiters, {}, &Waiter::waited);
  const Ending::Position& position = *longest.position;
  const Group& group = longest.rank->info.groups[position.group];
  const std::string where = position.peer != kNoPeer ? fmt::format("with rank {}", position.peer)
                            : group.everyone         ? "of all ranks"
                                             : "of group " + (group.label.empty() ? group.name : group.label);
  const Nanos waited = longest.waited();
  return fmt::format("{} {}{} in {} number {} {}.", capitalised(format_ranks(numbers_of(ranks_of(waiters)))),
                     waited >= kSecond     ? "waited"
                     : waiters.size() == 1 ? "was waiting"
                                           : "were waiting",
                     waited >= kSecond ? " " + format_duration(static_cast<double>(waited)) : "",
                     position.operation, position.launched + 1, where);
}

std::string advice_for(const RankSummary& rank) {
  const Ending& ending = *rank.info.ending;
  if (ending.state == Ending::State::finished) {
    return "Make every rank run the same collectives: check that each has the same number of batches.";
  }
  if (ending.state == Ending::State::failed) {
    return fmt::format("Read rank {}'s traceback; the other ranks' errors only follow from it.", rank.rank());
  }
  if (ending.state == Ending::State::vanished) {
    if (!ending.detail.empty() && ending.detail != "SIGKILL" && ending.detail != "SIGTERM") {
      return fmt::format("Look for a crash of native code in rank {}'s output or its core dump.",
                         rank.rank());
    }
    return "Check that host's kernel log for the out-of-memory killer, and the scheduler for a pre-emption.";
  }
  if (ending.phase.starts_with("loader")) {
    return "Check that rank's loader workers and the storage that they read: one may be blocked on a file.";
  }
  return fmt::format(
      "Take a stack dump of rank {} while it hangs (py-spy dump), and look for code that only some "
      "ranks run.",
      rank.rank());
}

}  // namespace laggard::hang
