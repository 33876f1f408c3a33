#include "model/capture.h"

#include <algorithm>

namespace laggard {

const RankSummary* Capture::find_rank(int rank) const {
  const auto found = std::ranges::lower_bound(ranks, rank, {}, &RankSummary::rank);
  return found != ranks.end() && found->rank() == rank ? &*found : nullptr;
}

}  // namespace laggard
