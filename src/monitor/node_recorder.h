#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace laggard {

/// Samples this node into `folder`/node-HOST.samples once a second, from its own thread, until it is
/// destroyed. Of several on one host and folder, one writes, and another takes over when that one ends.
/// Never throws: what it cannot sample becomes a warning of the analysis.
class NodeRecorder {
 public:
  /// `devices` are disks, each entry one name or several with commas; none means every disk in use.
  NodeRecorder(std::filesystem::path folder, std::vector<std::string> devices) noexcept;
  NodeRecorder(const NodeRecorder&) = delete;
  NodeRecorder& operator=(const NodeRecorder&) = delete;
  /// Takes a last sample, but waits only briefly for a stalled file system or driver.
  ~NodeRecorder();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace laggard
