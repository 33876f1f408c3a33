#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_source.h"
#include "model/series.h"

namespace laggard {

struct IostatOptions {
  /// A moment close to the log, to tell the day from the month.
  std::optional<Nanos> near;
  /// How far stamps that name no zone are ahead of UTC; by default as far as this machine's clock.
  std::optional<Nanos> zone;
  /// Keeps the first sample even if it covers the time since boot, and leaves out the idle devices that -z
  /// omits, as DLIO's report does.
  bool as_written = false;
};

struct IostatLog {
  /// In Unix time. The CPU's come first, then the devices' in order of appearance.
  std::vector<Series> series;
  /// The zone of the first stamp, if it names one.
  std::optional<Nanos> zone;
  std::vector<std::string> warnings;
};

bool looks_like_iostat(std::string_view head);

/// Streams the output of `iostat -t -o JSON`, in any units and locale, up to where it was cut off.
IostatLog read_iostat(ByteSource& source, const IostatOptions& options);

}  // namespace laggard
