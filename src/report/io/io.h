#pragma once

#include <string>

#include "base/json_writer.h"
#include "base/sqlite.h"
#include "model/analysis.h"

namespace laggard {

std::string io_text(const Analysis& analysis);
/// Adds "io", if any rank's calls were traced.
void io_json(const Analysis& analysis, JsonWriter& json);
void io_tables(const Analysis& analysis, Database& database);

}  // namespace laggard
