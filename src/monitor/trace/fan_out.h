#pragma once

#include <filesystem>
#include <string>

#include "base/time.h"

namespace laggard::monitor {

/// The copies of `laggard trace` that one srun started, or this one alone. They agree through files in their
/// shared output folder.
class FanOut {
 public:
  /// Names a folder for this capture under `output`.
  explicit FanOut(const std::filesystem::path& output);

  const std::filesystem::path& folder() const { return folder_; }
  bool alone() const { return tasks_ == 1; }
  /// One of them analyses.
  bool leads() const { return task_ == 0; }

  /// The first proposal that any of them made.
  Nanos agree_on_start(Nanos proposal) const;
  /// Says that this one has no more to deliver.
  void finish() const noexcept;
  /// How many have not said so.
  int unfinished() const;

 private:
  std::filesystem::path marker(const std::string& name, int task) const;

  int task_ = 0;
  int tasks_ = 1;
  std::filesystem::path folder_;
};

}  // namespace laggard::monitor
