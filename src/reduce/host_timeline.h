#pragma once

#include "model/events.h"
#include "model/program.h"

namespace laggard {

/// What the training loop was doing at each moment. The sets are disjoint; time in none of them is untraced.
struct HostTimeline {
  IntervalSet input;
  IntervalSet checkpoint;
  /// Operators, launches and phases of the model's work.
  IntervalSet compute;
  /// Blocked on a collective.
  IntervalSet waiting;
  /// Blocked on the device.
  IntervalSet synchronising;
};

/// A gap between operators shorter than this is the cost of dispatching them, not a pause.
inline constexpr Nanos kShortestPause = kMillisecond;

/// The threads whose spans lie on the training loop's path: its own, and those that run backward for it.
std::vector<bool> loop_threads(const RankEvents& events);

/// Lays out the host's time, and sets `awaited` on the host's collectives where it is unknown. The
/// collectives must be in order of launch. `device_busy` is the union of all device events.
HostTimeline lay_out_host(RankEvents& events, const IntervalSet& device_busy);

}  // namespace laggard
