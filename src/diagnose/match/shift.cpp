#include "diagnose/match/shift.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "base/statistics.h"

namespace laggard {
namespace {

constexpr std::int64_t kFewestIntervals = 6;
constexpr std::int64_t kMostIntervals = 128;
constexpr std::int64_t kShiftsEachWay = 8;

/// How much the intervals between moments differ under a shift; infinite if too few overlap.
double misfit(std::span<const Nanos> ours, std::span<const Nanos> theirs, std::int64_t shift) {
  const std::int64_t first = std::max<std::int64_t>(0, -shift);
  const std::int64_t end = std::min({std::ssize(theirs), std::ssize(ours) - shift, first + kMostIntervals});
  const std::int64_t half = std::min({std::ssize(ours), std::ssize(theirs), kMostIntervals}) / 2;
  if (end - first <= std::max(kFewestIntervals, half)) return INFINITY;
  std::vector<double> gaps;
  for (std::int64_t i = first + 1; i < end; ++i) {
    gaps.push_back(std::abs(static_cast<double>(theirs[i] - theirs[i - 1]) -
                            static_cast<double>(ours[i + shift] - ours[i + shift - 1])));
  }
  return quantile(std::move(gaps), 0.75);
}

}  // namespace

std::int64_t shift_by_clock(std::span<const Nanos> ours, std::span<const Nanos> theirs) {
  if (ours.empty() || theirs.empty()) return 0;
  const bool swapped = theirs.front() < ours.front();
  const std::span<const Nanos> earlier = swapped ? theirs : ours;
  const Nanos moment = (swapped ? ours : theirs).front();
  auto nearest = std::ranges::find_if(earlier, [&](Nanos time) { return time >= moment; });
  if (nearest == earlier.end()) return 0;
  if (nearest != earlier.begin() && moment - *(nearest - 1) < *nearest - moment) --nearest;
  return swapped ? earlier.begin() - nearest : nearest - earlier.begin();
}

std::int64_t find_shift(std::span<const Nanos> ours, std::span<const Nanos> theirs, std::int64_t presumed,
                        double margin) {
  const double presumed_misfit = misfit(ours, theirs, presumed);
  std::int64_t best = presumed;
  double best_misfit = presumed_misfit / margin;
  std::vector<double> all;
  for (const std::int64_t centre : {shift_by_clock(ours, theirs), std::int64_t{0}}) {
    for (std::int64_t shift = centre - kShiftsEachWay; shift <= centre + kShiftsEachWay; ++shift) {
      const double value = misfit(ours, theirs, shift);
      if (std::isfinite(value)) all.push_back(value);
      if (value < best_misfit) std::tie(best, best_misfit) = std::pair(shift, value);
    }
  }
  // The best of many wrong shifts can beat the presumed one by chance, but not the typical one as well.
  return !all.empty() && best_misfit * margin < median(all) ? best : presumed;
}

}  // namespace laggard
