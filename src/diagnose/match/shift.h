#pragma once

#include <cstdint>
#include <span>

#include "base/time.h"

namespace laggard {

/// How many times better than the presumed shift another must fit. Chance reaches the first now and then,
/// which is no loss where the presumed shift is only a guess.
inline constexpr double kBeatsAGuess = 2.5;
inline constexpr double kBeatsStepNumbers = 5;

/// For two ranks' records of the same moments, on clocks that may differ: the k for which `theirs[i]` is
/// `ours[i + k]`. The jitter of the moments is a fingerprint; where it is too faint, `presumed` stands.
std::int64_t find_shift(std::span<const Nanos> ours, std::span<const Nanos> theirs, std::int64_t presumed,
                        double margin = kBeatsAGuess);

/// The shift that the clocks suggest if they agree, or 0 if the records would then not overlap.
std::int64_t shift_by_clock(std::span<const Nanos> ours, std::span<const Nanos> theirs);

}  // namespace laggard
