#pragma once

#include <string>
#include <vector>

#include "diagnose/hang/standstill.h"

namespace laggard::hang {

using Ranks = std::vector<const RankSummary*>;

std::vector<int> numbers_of(const Ranks& ranks);
Ranks ranks_of(const std::vector<Waiter>& waiters);
/// The step that the rank was in when its record ended.
std::int64_t unfinished_step(const RankSummary& rank);

/// "Rank 2 (node1)", "Ranks 4-7".
std::string subject(const Ranks& ranks);
/// "Rank 2 was killed by SIGKILL in step 14; its last phase was backward."
std::string describe_end(const RankSummary& rank);
/// "Ranks 0, 1 waited 45 s in all_reduce number 212 of group 0." `waiters` is not empty.
std::string describe_wait(const std::vector<Waiter>& waiters);
std::string advice_for(const RankSummary& rank);

}  // namespace laggard::hang
