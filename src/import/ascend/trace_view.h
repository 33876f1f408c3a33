#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/byte_source.h"
#include "model/events.h"

namespace laggard {

/// True for a bare array of events with Ascend's marks: times written as strings, or its device's process.
bool looks_like_trace_view(std::string_view head);

/// Reads the groups and the job's size from profiler_metadata.json. Throws Error.
void read_profiler_metadata(std::string_view json, RankInfo& rank);

/// Reads a trace_view.json, after the rank's metadata. Returns warnings.
std::vector<std::string> read_trace_view(ByteSource& source, RankEvents& events);

}  // namespace laggard
