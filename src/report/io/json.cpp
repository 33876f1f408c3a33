#include "report/io/io.h"
#include "report/io/job_io.h"

namespace laggard {
namespace {

/// laggard.db has the rest.
constexpr std::size_t kPathsInJson = 20;

void write_io_totals(JsonWriter& json, const IoSummary& job, std::string_view list, std::string_view key,
                     const std::vector<IoTotal>& totals, std::size_t limit) {
  json.key(list).begin_array();
  for (const IoTotal& total : totals) {
    if (total.name.empty()) continue;
    if (limit-- == 0) break;
    json.begin_object().field(key, total.name).field("calls", total.calls).field("failed", total.failed);
    json.field("bytes_read", known_bytes(job, total.bytes_read))
        .field("bytes_written", known_bytes(job, total.bytes_written));
    json.field("time_ns", total.time).field("latency_p50_ns", io_quantile(total.latency, 0.5));
    json.field("latency_p99_ns", io_quantile(total.latency, 0.99)).field("latency_max_ns", total.longest);
    if (job.bytes_known)
      json.field("size_p50", io_quantile(total.sizes, 0.5)).field("size_p99", io_quantile(total.sizes, 0.99));
    json.end_object();
  }
  json.end_array();
}

void write_io_sums(JsonWriter& json, const IoSummary& io) {
  json.field("calls", io.calls)
      .field("bytes_read", known_bytes(io, io.bytes_read))
      .field("bytes_written", known_bytes(io, io.bytes_written));
  json.field("time_ns", io.time).field("busy_ns", io.busy).field("unhidden_ns", io.unhidden);
}

}  // namespace

void io_json(const Analysis& analysis, JsonWriter& json) {
  const std::optional<IoSummary> job = sum_job_io(analysis.capture);
  if (!job) return;
  write_io_sums(json.key("io").begin_object(), *job);
  write_io_totals(json, *job, "by_call", "call", job->by_call, SIZE_MAX);
  write_io_totals(json, *job, "by_folder", "folder", job->by_folder, kPathsInJson);
  write_io_totals(json, *job, "by_file", "file", job->by_file, kPathsInJson);
  json.key("by_rank").begin_array();
  for (const RankSummary& rank : analysis.capture.ranks) {
    if (!rank.io) continue;
    write_io_sums(json.begin_object().field("rank", rank.rank()), *rank.io);
    if (rank.io->files > 0) json.field("files", rank.io->files);
    json.end_object();
  }
  json.end_array().end_object();
}

}  // namespace laggard
