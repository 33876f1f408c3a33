#pragma once

#include <string>
#include <vector>

#include "base/json_writer.h"
#include "base/sqlite.h"
#include "model/analysis.h"

namespace laggard {

/// One layer's part of the verdict, the JSON and the database.
struct Section {
  std::string (*text)(const Analysis&);
  void (*json)(const Analysis&, JsonWriter&);
  void (*tables)(const Analysis&, Database&, std::size_t steps_in_row);
};

const std::vector<Section>& report_sections();

}  // namespace laggard
