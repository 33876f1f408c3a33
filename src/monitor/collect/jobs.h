#pragma once

#include "monitor/collect/collector.h"

namespace laggard::monitor {

inline constexpr std::size_t kMostJobs = 32;

/// Accounts the processes' use of the node to their owners. All but the kMostJobs busiest are summed as the
/// cgroup "other".
CollectorPtr jobs_collector(const Roots& roots);

}  // namespace laggard::monitor
