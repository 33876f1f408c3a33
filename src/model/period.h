#pragma once

#include <cstdint>

#include "base/interval.h"

namespace laggard {

/// An epoch, an evaluation or a checkpoint of one rank.
struct Period {
  enum class Kind : std::uint8_t { epoch, evaluation, checkpoint };

  Kind kind = Kind::epoch;
  /// Counts from 1 within its kind.
  int number = 1;
  Interval span;
};

}  // namespace laggard
