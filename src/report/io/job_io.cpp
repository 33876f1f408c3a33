#include "report/io/job_io.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace laggard {
namespace {

std::vector<IoTotal> merge_io_totals(const Capture& capture, std::vector<IoTotal> IoSummary::*list) {
  std::map<std::string_view, Nanos> time_by_name;
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.io) continue;
    for (const IoTotal& total : *rank.io.*list) time_by_name[total.name] += total.time;
  }
  std::vector<std::pair<std::string_view, Nanos>> longest(time_by_name.begin(), time_by_name.end());
  std::ranges::stable_sort(longest, std::greater(), &std::pair<std::string_view, Nanos>::second);
  longest.resize(std::min(longest.size(), IoSummary::kMostNames));

  std::map<std::string_view, IoTotal> kept;
  for (const auto& [name, time] : longest) kept[name].name = name;
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.io) continue;
    for (const IoTotal& total : *rank.io.*list)
      kept[kept.contains(total.name) ? std::string_view(total.name) : ""].merge(total);
  }
  std::vector<IoTotal> merged;
  merged.reserve(kept.size());
  for (auto& [name, total] : kept) merged.push_back(std::move(total));
  std::ranges::stable_sort(merged, std::greater(), &IoTotal::time);
  return merged;
}

/// A sum is known only if every part is.
void add_known(std::optional<Nanos>& sum, std::optional<Nanos> part) {
  sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
}

}  // namespace

std::optional<IoSummary> sum_job_io(const Capture& capture) {
  std::optional<IoSummary> job;
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.io) continue;
    if (!job) job = IoSummary{.busy = 0, .unhidden = 0};
    job->calls += rank.io->calls;
    job->bytes_read += rank.io->bytes_read;
    job->bytes_written += rank.io->bytes_written;
    job->bytes_known &= rank.io->bytes_known;
    job->time += rank.io->time;
    add_known(job->busy, rank.io->busy);
    add_known(job->unhidden, rank.io->unhidden);
  }
  if (!job) return job;
  job->by_call = merge_io_totals(capture, &IoSummary::by_call);
  job->by_file = merge_io_totals(capture, &IoSummary::by_file);
  job->by_folder = merge_io_totals(capture, &IoSummary::by_folder);
  return job;
}

std::optional<std::int64_t> io_quantile(const IoHistogram& histogram, double fraction) {
  const std::optional<double> value = histogram.quantile(fraction);
  return value ? std::optional<std::int64_t>(std::llround(*value)) : std::nullopt;
}

}  // namespace laggard
