#pragma once

#include <vector>

#include "import/format.h"

namespace laggard {

/// The stage table, SPDL's SQLite statistics and SPDL's logs.
std::vector<Format> stages_formats();

}  // namespace laggard
