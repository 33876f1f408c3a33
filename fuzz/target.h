#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace laggard::fuzz {

struct Target {
  std::string name;
  /// Returns whether a parser took the input. Any exception that escapes is a fault.
  std::function<bool(std::string_view)> run;
};

std::vector<Target> importer_targets();
std::vector<Target> stream_targets();
std::vector<Target> value_targets();
std::vector<Target> daemon_targets();

/// Ends the process with a list of the targets if none has that name.
Target find_target(std::string_view name);
std::vector<std::string> target_names();

/// Aborts unless `holds`.
void check(bool holds, std::string_view property);
bool is_json(std::string_view text);

/// False if `work` refuses its input in the one proper way, with an Error.
template <typename Work>
bool accepts(Work work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace laggard::fuzz
