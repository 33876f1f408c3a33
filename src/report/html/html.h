#pragma once

#include <string>

#include "model/analysis.h"

namespace laggard {

/// report.html: one page that needs no other file and no network.
std::string render_html(const Analysis& analysis);

}  // namespace laggard
