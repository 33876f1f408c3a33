#pragma once

#include <string>

#include "model/analysis.h"

namespace laggard {

inline constexpr int kJsonSchema = 1;

/// The text of summary.json and of `analyze --json`.
std::string render_json(const Analysis& analysis);

}  // namespace laggard
