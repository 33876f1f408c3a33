#pragma once

#include <optional>

#include "monitor/settings.h"

namespace laggard::monitor {

/// Runs until SIGINT or SIGTERM. Throws Error if it cannot start.
void run_daemon(const Settings& settings);

struct DaemonState {
  /// For a terminal.
  std::string text;
  /// False if a boost added events of which some cannot be counted.
  bool complete = true;
};

/// These ask the daemon at `socket`, or at the default one, and throw Error.
DaemonState daemon_status(const std::string& socket);
DaemonState boost_daemon(const std::string& socket, Nanos duration, std::optional<Nanos> sample_interval,
                         const std::vector<std::string>& events);

}  // namespace laggard::monitor
