#pragma once

#include <cstdint>
#include <span>

#include "base/time.h"

namespace laggard {

/// For two ranks' records of the same moments, on clocks that may differ: the k for which `theirs[i]` is
/// `ours[i + k]`. The jitter of the moments is a fingerprint; where it is too faint, `presumed` stands.
std::int64_t find_shift(std::span<const Nanos> ours, std::span<const Nanos> theirs, std::int64_t presumed);

/// The shift that the clocks suggest if they agree, or 0 if the records would then not overlap.
std::int64_t shift_by_clock(std::span<const Nanos> ours, std::span<const Nanos> theirs);

}  // namespace laggard
