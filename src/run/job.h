#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace laggard {

struct Job {
  std::vector<std::string> command;
  /// Set for the job, on top of this process's environment.
  std::vector<std::pair<std::string, std::string>> environment;
  /// Called once the job has started. Threads that it starts take none of the job's signals.
  std::function<void()> on_start;
  /// Told of a signal that asks the job to stop, before the job is.
  std::function<void(int signal)> on_interrupt;
};

struct JobResult {
  /// As a shell gives it: 128 + N after signal N, and 126 or 127 if the command could not be run.
  int status = 0;
  int pid = 0;
  /// 0 if the job exited.
  int signal = 0;
  bool started = true;
};

/// Runs the job to its end, and passes signals on to it. The process must have one thread.
JobResult run_job(const Job& job);

/// Does `work` in a child, so that nothing that befalls it (an error, Ctrl-C, the out-of-memory killer)
/// replaces this process's exit status. A failure is a warning that names `what`.
void run_apart(const char* what, const std::function<void()>& work);

}  // namespace laggard
