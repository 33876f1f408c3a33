#pragma once

#include <string>

#include "base/json_writer.h"
#include "base/sqlite.h"
#include "model/analysis.h"

namespace laggard {

/// A line for each parallel mode, and what the differences between ranks point to.
std::string overlap_text(const Analysis& analysis);
/// Adds "overlap", if any rank shows both communication and compute.
void overlap_json(const Analysis& analysis, JsonWriter& json);
/// Creates and fills the table `overlap`.
void overlap_tables(const Analysis& analysis, Database& database, std::size_t steps_in_row);

}  // namespace laggard
