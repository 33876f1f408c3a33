#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "model/events.h"

namespace laggard {

/// Adds one DFTracer file to `events`, and returns warnings. Throws Error if it holds no event, or too many.
std::vector<std::string> read_pfw(ByteSource& source, RankEvents& events);

struct PfwSurvey {
  std::optional<int> rank;
  bool has_loop = false;
};

/// Looks through the first `limit` bytes for what tells whose file this is.
PfwSurvey survey_pfw(ByteSource& source, std::uint64_t limit);

}  // namespace laggard
