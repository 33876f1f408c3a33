#pragma once

#include <functional>

#include "monitor/collect/events.h"

namespace laggard::monitor {

/// perf_event_open(2), which tests replace.
using PerfOpen =
    std::function<int(const perf_event_attr& event, int target, int cpu, int leader, unsigned flags)>;
int open_perf_event(const perf_event_attr& event, int target, int cpu, int leader, unsigned flags);

/// Counts a group over the whole node.
CollectorPtr perf_collector(const Roots& roots, EventGroup group, PerfOpen open = open_perf_event);

inline constexpr std::size_t kMostCgroups = 16;

/// Counts a group in each cgroup that matches one of `patterns`, which are relative to the hierarchy's root.
CollectorPtr cgroup_perf_collector(const Roots& roots, EventGroup group, std::vector<std::string> patterns,
                                   PerfOpen open = open_perf_event);

}  // namespace laggard::monitor
