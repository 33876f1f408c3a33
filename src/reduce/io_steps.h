#pragma once

#include <span>
#include <string_view>

#include "model/summary.h"

namespace laggard {

/// "/data" for "/data/a", "/" for "/data", and "." for a bare name.
inline std::string_view parent_folder(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : path.substr(0, slash == 0 ? 1 : slash);
}

/// Fills in IoSummary::steps and IoSummary::loader_folder.
void reduce_io_steps(const RankEvents& events, std::span<const StepSummary> steps,
                     const IntervalSet& unhidden, const IntervalSet& input_wait, IoSummary& summary);

}  // namespace laggard
