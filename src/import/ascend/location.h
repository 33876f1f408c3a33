#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace laggard {

/// What an Ascend profile's name and neighbours say about it.
struct AscendLocation {
  enum class Producer : std::uint8_t { unknown, pytorch, mindspore, msmonitor, msprof, trace_view };

  Producer producer = Producer::unknown;
  /// The folder of the capture, which holds profiler_info_<rank>.json or device_<id>.
  std::filesystem::path root;
  std::optional<int> rank;
  /// When the capture began, as its name spells it (20251127123437000); 0 if it does not.
  std::int64_t stamp = 0;
  /// Set for msprof, to order the captures that carry no rank.
  std::optional<std::pair<std::string, int>> host_and_device;
};

/// From the name alone.
AscendLocation::Producer ascend_producer(const std::filesystem::path& file);
AscendLocation locate_ascend_profile(const std::filesystem::path& file);

/// Numbers msprof captures by host and device, unless one of them has a rank.
void number_by_device(std::vector<AscendLocation>& locations);
/// The same among the PROF_* folders beside this one.
std::optional<int> rank_among_neighbours(const AscendLocation& location);
/// True if the folder holds a later export of this msprof database.
bool has_later_export(const std::filesystem::path& file);

}  // namespace laggard
