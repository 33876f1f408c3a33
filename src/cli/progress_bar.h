#pragma once

#include <chrono>
#include <string>

namespace laggard {

/// A bar on standard error. It shows only on a terminal, once the work proves long, and erases itself.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double fraction);

 private:
  std::string label_;
  std::chrono::steady_clock::time_point started_;
  std::chrono::steady_clock::time_point next_draw_;
  bool on_terminal_;
  bool drawn_ = false;
};

}  // namespace laggard
