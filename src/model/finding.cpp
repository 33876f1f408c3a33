#include "model/finding.h"

#include <array>

namespace laggard {

std::string_view to_string(Cause cause) {
  return std::array{"input", "compute", "checkpoint", "host", "communication", "hang"}.at(
      static_cast<std::size_t>(cause));
}

std::string_view to_string(Confidence confidence) {
  return std::array{"low", "medium", "high"}.at(static_cast<std::size_t>(confidence));
}

std::string_view to_string(Scope scope) {
  return std::array{"ranks", "host", "pipeline_stage", "all_ranks", "rotating"}.at(
      static_cast<std::size_t>(scope));
}

}  // namespace laggard
