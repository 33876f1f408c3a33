#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/io/io.h"
#include "report/io/job_io.h"

namespace laggard {
namespace {

constexpr std::size_t kCallsShown = 3;

std::string io_headline(const IoSummary& job) {
  std::string line = "I/O: " + count_of(job.calls, "call");
  if (job.bytes_known) {
    line += fmt::format(" read {} and wrote {}", format_bytes(static_cast<double>(job.bytes_read)),
                        format_bytes(static_cast<double>(job.bytes_written)));
  }
  line += fmt::format(" in {} of thread time.", format_duration(static_cast<double>(job.time)));
  if (job.unhidden && job.busy > 0) {
    line += fmt::format(" For {} of the time with a call in flight, no compute ran.",
                        format_percent(static_cast<double>(*job.unhidden) / static_cast<double>(*job.busy)));
  }
  return line + "\n";
}

std::string io_row(const IoSummary& job, const IoTotal& total, std::string_view prefix = "") {
  std::string row =
      fmt::format("   {}{}: {} in {}", prefix, printable(abbreviate(total.name, 100)),
                  format_duration(static_cast<double>(total.time)), count_of(total.calls, "call"));
  if (const auto size = total.sizes.quantile(0.5); size && job.bytes_known)
    row += ", median size " + format_bytes(*size);
  if (const auto latency = total.latency.quantile(0.5)) {
    row += fmt::format(", latency p50 {}, p99 {}", format_duration(*latency),
                       format_duration(*total.latency.quantile(0.99)));
  }
  return row + "\n";
}

}  // namespace

std::string io_text(const Analysis& analysis) {
  const std::optional<IoSummary> job = sum_job_io(analysis.capture);
  if (!job) return {};
  std::string text = io_headline(*job);
  for (std::size_t index = 0; index < std::min(job->by_call.size(), kCallsShown); ++index)
    text += io_row(*job, job->by_call[index]);
  if (!job->by_folder.empty() && !job->by_folder.front().name.empty())
    text += io_row(*job, job->by_folder.front(), "folder ");
  if (!job->bytes_known)
    text += "   The trace has no sizes or paths: DFTracer records them with DFTRACER_INC_METADATA=1.\n";
  const auto maps_files = [](const RankSummary& rank) { return rank.io && rank.io->mapped_files > 0; };
  if (std::ranges::any_of(analysis.capture.ranks, maps_files))
    text += "   Some files were mapped into memory; what was read that way is not counted.\n";
  return text;
}

}  // namespace laggard
