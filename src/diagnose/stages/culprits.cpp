#include "diagnose/stages/culprits.h"

#include <algorithm>
#include <cmath>

namespace laggard {
namespace {

/// The ranks that stand out more often than a fair draw among `candidates` ranks would make them, or nearly
/// whenever any does.
std::vector<std::size_t> too_often(const StageCells& flagged, std::size_t ranks, std::size_t candidates,
                                   std::size_t bins) {
  std::vector<double> of_rank(ranks);
  std::vector<double> of_bin(bins);
  for (const StageCell cell : flagged) {
    ++of_rank[cell.rank];
    ++of_bin[cell.bin];
  }
  double expected = 0;
  double variance = 0;
  double busy_bins = 0;
  for (const double count : of_bin) {
    const double chance = count / static_cast<double>(candidates);
    expected += chance;
    variance += chance * (1 - chance);
    busy_bins += count > 0 ? 1 : 0;
  }
  const double fewest = std::max(bins > 3 ? 2.0 : 1.0, 0.03 * static_cast<double>(bins));
  // Few draws have a long tail, and many ranks give it many chances.
  const double surprise = std::log(static_cast<double>(ranks)) + 3;
  const double unlikely = expected + std::sqrt(2 * variance * surprise) + surprise / 3;
  std::vector<std::size_t> found;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    if (of_rank[rank] >= std::max(fewest, std::min(unlikely, 0.8 * busy_bins))) found.push_back(rank);
  }
  return found;
}

}  // namespace

std::vector<bool> find_culprits(StageCells flagged, std::size_t ranks, std::size_t bins) {
  const auto cells = static_cast<double>(flagged.size());
  const auto busy_bins = static_cast<double>(distinct(flagged, &StageCell::bin).size());
  std::vector<bool> culprits(ranks);
  std::size_t count = 0;
  // A rank that is late for a while is hidden by one that is late for long, until that one is set aside.
  for (int round = 0; round < 16 && count < ranks; ++round) {
    const std::vector<std::size_t> found = too_often(flagged, ranks, ranks - count, bins);
    if (found.empty()) break;
    for (const std::size_t rank : found) culprits[rank] = true;
    count += found.size();
    std::erase_if(flagged, [&](StageCell cell) { return culprits[cell.rank]; });
  }
  // When most ranks take turns, as from one epoch to the next, loading is too slow everywhere.
  const bool take_turns = 2 * count > ranks && cells / busy_bins <= 0.6 * static_cast<double>(count);
  if (count == ranks || take_turns) culprits.assign(ranks, false);
  return culprits;
}

}  // namespace laggard
