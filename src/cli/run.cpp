#include "cli/run.h"

#include <chrono>
#include <memory>
#include <thread>

#include "cli/analyze.h"
#include "run/job.h"
#include "run/live_view.h"
#include "run/session.h"

namespace laggard {
namespace {

/// Other nodes' ranks end a little after this node's.
Analysis analyze_once_settled(const AnalyzeRequest& request) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 12s;
  for (auto pause = 250ms;; pause *= 2) {
    Analysis analysis = analyze(request);
    if (!is_running(analysis) || std::chrono::steady_clock::now() > deadline) return analysis;
    std::this_thread::sleep_for(pause);
  }
}

int run_and_analyze(const RunRequest& request, const std::string& report) {
  const RunOutcome outcome = record_job(request);
  if (outcome.to_analyse.empty()) return outcome.status;
  const AnalyzeRequest analysis{.paths = {outcome.to_analyse},
                                .output = report.empty() ? (outcome.to_analyse / "report").string() : report};
  run_apart("the analysis", [&] { publish(analyze_once_settled(analysis), analysis); });
  return outcome.status;
}

}  // namespace

Command run_command() {
  const auto request = std::make_shared<RunRequest>();
  const auto report = std::make_shared<std::string>();
  return {
      .name = "run",
      .summary = "Run a job, record it, and say why it is slow",
      .options = {{"COMMAND", &request->command, "The job's command line, after --", "", true},
                  {"-o,--output", &request->folder,
                   "The folder to record into (default: a new laggard-run-*)", "DIR"},
                  {"--io", &request->trace_io, "Trace the job's file I/O too"},
                  {"--devices", &request->devices, "The disks to sample (default: all in use)", "NAME,..."},
                  {"--report", report.get(), "The folder for the report (default: report, in the record's)",
                   "DIR"}},
      .examples = {"laggard run -- torchrun --nproc-per-node 8 train.py",
                   "srun laggard run -o /shared/run1 --io -- torchrun --nnodes 4 ... train.py"},
      .run = [request, report] { return run_and_analyze(*request, *report); },
  };
}

}  // namespace laggard
