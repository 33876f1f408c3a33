#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

namespace laggard {

/// How a rank's record ends. Only always-on recordings can tell.
struct Ending {
  enum class State : std::uint8_t { finished, failed, vanished, running, interrupted };

  /// How far the rank got in one group, or with one peer in one direction.
  struct Position {
    /// An index into RankInfo::groups.
    int group = -1;
    int peer = -1;
    bool sends = false;
    std::string operation;
    /// The last sequence launched, and the oldest unfinished or -1.
    std::int64_t launched = -1;
    std::int64_t pending = -1;
    /// The last sequence that finished and that no member could finish alone, or -1.
    std::int64_t synchronised = -1;
    /// When the pending one was launched.
    Nanos since = 0;
  };

  State state = State::finished;
  /// The first and the last sign of life.
  Nanos first_seen = 0;
  Nanos last_seen = 0;
  /// What the rank was doing then ("backward", "all_reduce"), and since when.
  std::string phase;
  Nanos phase_start = 0;
  bool in_collective = false;
  /// The signal or exception, if known.
  std::string detail;
  std::vector<Position> positions;
};

}  // namespace laggard
