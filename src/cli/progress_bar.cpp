#include "cli/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

namespace laggard {

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)),
      started_(std::chrono::steady_clock::now()),
      next_draw_(started_ + std::chrono::milliseconds(300)),
      on_terminal_(::isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double fraction) {
  constexpr std::size_t kWidth = 30;
  const auto now = std::chrono::steady_clock::now();
  if (!on_terminal_ || now < next_draw_ || fraction <= 0) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  drawn_ = true;
  const double left = std::chrono::duration<double>(now - started_).count() * (1 - fraction) / fraction;
  const std::string done(static_cast<std::size_t>(fraction * kWidth), '#');
  std::fputs(
      fmt::format("\r{} [{:<{}}] {:3.0f}%, {:.0f} s left\033[K", label_, done, kWidth, fraction * 100, left)
          .c_str(),
      stderr);
}

}  // namespace laggard
