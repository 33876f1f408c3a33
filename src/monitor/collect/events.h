#pragma once

#include <linux/perf_event.h>

#include <set>
#include <string>
#include <vector>

#include "monitor/collect/collector.h"

namespace laggard::monitor {

/// Events that are on the counters at the same times, so that their ratios hold under multiplexing.
struct EventGroup {
  std::vector<std::string> names;
  /// Those that an earlier group reports already. They are counted here only to keep the group whole.
  std::set<std::string> repeated = {};

  /// "cycles,instructions".
  std::string text() const;
};

inline constexpr std::size_t kMostEvents = 64;

/// Reads lists such as "{cycles,instructions},page-faults", and leaves out what `earlier` groups cover.
/// Throws Error.
std::vector<EventGroup> parse_event_groups(const std::vector<std::string>& lists,
                                           const std::vector<EventGroup>& earlier = {});

/// Looks for the name among perf's generic names, raw codes ("r01c2"), tracepoints and libpfm4's tables.
/// Throws Error.
perf_event_attr encode_event(const std::string& name, const Roots& roots);

/// The CPUs to count on: every online one or, for an uncore unit, one in each socket.
std::vector<int> cpus_for_event(const perf_event_attr& event, const Roots& roots);

}  // namespace laggard::monitor
