#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/sqlite.h"
#include "model/events.h"

namespace laggard {

enum class AscendDetail : std::uint8_t {
  everything,
  /// Only what overlap needs: steps, groups, and the times of compute tasks and of collectives.
  times,
};

/// True if the tables are those of an Ascend profile.
bool is_ascend_database(Database& database);

/// Reads what it can, and returns a warning for each table that is missing or damaged. A rank that is set
/// already is kept. Throws Error if the file is no database at all.
std::vector<std::string> read_ascend_database(Database& database, RankEvents& events, AscendDetail detail);

}  // namespace laggard
