#pragma once

#include <string>

#include "base/json_writer.h"
#include "base/sqlite.h"
#include "model/analysis.h"

namespace laggard {

/// A line of means for the run and for each of its first epochs, evaluations and checkpoints.
std::string periods_text(const Analysis& analysis);
/// Adds "periods", with hosts pooled, if the input has periods or samples of disks or CPUs.
void periods_json(const Analysis& analysis, JsonWriter& json);
/// Creates and fills the tables `periods` and `period_statistics`, with hosts apart.
void periods_tables(const Analysis& analysis, Database& database);

}  // namespace laggard
