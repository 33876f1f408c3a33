#pragma once

#include <cstdint>
#include <vector>

#include "base/interval.h"

namespace laggard {

/// An epoch, an evaluation or a checkpoint of one rank.
struct Period {
  enum class Kind : std::uint8_t { epoch, evaluation, checkpoint };

  Kind kind = Kind::epoch;
  /// Counts from 1 within its kind.
  int number = 1;
  Interval span;
  /// Samples a second of each of its batches, where those are not steps (an evaluation's).
  std::vector<float> batch_rates = {};
  /// The size of a checkpoint; -1 if unknown.
  std::int64_t bytes = -1;
};

}  // namespace laggard
