#pragma once

#include <string>
#include <vector>

#include "base/byte_source.h"
#include "model/events.h"

namespace laggard {

/// Adds one process's trace to `events`, and returns warnings. Throws Error if it is no trace of a known
/// version.
std::vector<std::string> read_io_trace(ByteSource& source, RankEvents& events);

}  // namespace laggard
