#pragma once

#include <vector>

#include "import/format.h"

namespace laggard {

std::vector<Format> iostat_formats();

}  // namespace laggard
