#pragma once

#include <string>

#include "base/json_writer.h"
#include "base/sqlite.h"
#include "model/analysis.h"

namespace laggard {

/// A table of the data pipeline's stages for the terminal; empty if there are none.
std::string stages_text(const Analysis& analysis);
/// Adds "stages" to the open object, if there are any.
void stages_json(const Analysis& analysis, JsonWriter& json);
/// Creates and fills `stage_samples`.
void stages_tables(const Analysis& analysis, Database& database);

}  // namespace laggard
