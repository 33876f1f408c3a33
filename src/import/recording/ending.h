#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "import/recording/process.h"

namespace laggard::recording {

/// What can be learnt about a process from outside its file.
struct Witnesses {
  Nanos now = 0;
  /// Whether the file is locked; empty where a lock of the process would not show.
  std::optional<bool> locked;
  /// The launchers' notes for the process's host.
  std::string notes;
};

/// Looks at the file's lock and at the notes beside it. For a process that finished, it looks at nothing.
Witnesses find_witnesses(const Process& process, const std::filesystem::path& file);

Ending derive_ending(const Process& process, const Witnesses& witnesses);

}  // namespace laggard::recording
