#pragma once

#include <string>
#include <vector>

#include "model/capture.h"

namespace laggard::hang {

/// A rank with a collective that it launched and that has not ended.
struct Waiter {
  const RankSummary* rank = nullptr;
  const Ending::Position* position = nullptr;

  /// For how long it has made no progress.
  Nanos waited() const;
};

/// Who waits for whom where the records end. All lists are in order of rank.
struct Standstill {
  /// Ranks in a collective that some recorded member has not launched.
  std::vector<Waiter> waiters;
  /// The members that they wait for, but for those that wait for others themselves.
  std::vector<const RankSummary*> absent;
  /// Ranks that are blocked in a collective that every recorded member has launched.
  std::vector<Waiter> stuck;
};

Standstill find_standstill(const Capture& capture);

/// The ranks that took part in a collective after their records end, in order of rank.
std::vector<const RankSummary*> find_cut_records(const Capture& capture);

}  // namespace laggard::hang
