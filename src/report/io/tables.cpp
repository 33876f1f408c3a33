#include <fmt/format.h>

#include "report/io/io.h"
#include "report/io/job_io.h"

namespace laggard {
namespace {

void write_io_totals_table(const Capture& capture, Database& database, std::string_view key,
                           std::vector<IoTotal> IoSummary::*list) {
  database.execute(
      fmt::format("CREATE TABLE io_{0}s (rank INTEGER NOT NULL, {0} TEXT, calls INTEGER, failed INTEGER, "
                  "bytes_read INTEGER, "
                  "bytes_written INTEGER, time_ns INTEGER, latency_p50_ns INTEGER, latency_p99_ns INTEGER, "
                  "latency_max_ns INTEGER, size_p50 INTEGER, size_p99 INTEGER)",
                  key));
  Statement insert =
      database.prepare(fmt::format("INSERT INTO io_{}s VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", key));
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.io) continue;
    const IoSummary& io = *rank.io;
    for (const IoTotal& total : io.*list) {
      const auto size = [&](double fraction) {
        return io.bytes_known ? io_quantile(total.sizes, fraction) : std::nullopt;
      };
      const auto name = total.name.empty() ? std::nullopt : std::optional<std::string_view>(total.name);
      insert.run(rank.rank(), name, total.calls, total.failed, known_bytes(io, total.bytes_read),
                 known_bytes(io, total.bytes_written), total.time, io_quantile(total.latency, 0.5),
                 io_quantile(total.latency, 0.99), total.longest, size(0.5), size(0.99));
    }
  }
}

void write_io_ranks_table(const Capture& capture, Database& database) {
  database.execute(
      "CREATE TABLE io_ranks (rank INTEGER PRIMARY KEY, calls INTEGER, bytes_read INTEGER, bytes_written "
      "INTEGER, "
      "time_ns INTEGER, busy_ns INTEGER, unhidden_ns INTEGER, files INTEGER, latency_p50_ns INTEGER, "
      "latency_p99_ns INTEGER, size_p50 INTEGER, size_p99 INTEGER)");
  Statement insert = database.prepare("INSERT INTO io_ranks VALUES (?,?,?,?,?,?,?,?,?,?,?,?)");
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.io) continue;
    const IoSummary& io = *rank.io;
    IoTotal all;
    for (const IoTotal& total : io.by_call) all.merge(total);
    if (!io.bytes_known) all.sizes = {};
    insert.run(rank.rank(), io.calls, known_bytes(io, io.bytes_read), known_bytes(io, io.bytes_written),
               io.time, io.busy, io.unhidden, io.files > 0 ? std::optional(io.files) : std::nullopt,
               io_quantile(all.latency, 0.5), io_quantile(all.latency, 0.99), io_quantile(all.sizes, 0.5),
               io_quantile(all.sizes, 0.99));
  }
}

void write_io_steps_table(const Capture& capture, Database& database) {
  database.execute(
      "CREATE TABLE io_steps (rank INTEGER NOT NULL, step INTEGER NOT NULL, calls INTEGER, reads INTEGER, "
      "metadata_calls INTEGER, bytes_read INTEGER, bytes_written INTEGER, time_ns INTEGER, unhidden_ns "
      "INTEGER, "
      "read_p50_ns INTEGER, metadata_p50_ns INTEGER)");
  Statement insert = database.prepare("INSERT INTO io_steps VALUES (?,?,?,?,?,?,?,?,?,?,?)");
  const auto if_measured = [](Nanos latency) { return latency > 0 ? std::optional(latency) : std::nullopt; };
  for (const RankSummary& rank : capture.ranks) {
    if (!rank.io || rank.io->steps.size() != rank.steps.size()) continue;
    const IoSummary& io = *rank.io;
    for (std::size_t index = 0; index < io.steps.size(); ++index) {
      const IoStep& step = io.steps[index];
      insert.run(rank.rank(), rank.steps[index].number, step.calls, step.reads, step.metadata_calls,
                 known_bytes(io, step.bytes_read), known_bytes(io, step.bytes_written), step.time,
                 io.unhidden ? std::optional(step.unhidden) : std::nullopt, if_measured(step.median_read),
                 if_measured(step.median_metadata));
    }
  }
}

}  // namespace

void io_tables(const Analysis& analysis, Database& database) {
  write_io_ranks_table(analysis.capture, database);
  write_io_steps_table(analysis.capture, database);
  write_io_totals_table(analysis.capture, database, "call", &IoSummary::by_call);
  write_io_totals_table(analysis.capture, database, "file", &IoSummary::by_file);
  write_io_totals_table(analysis.capture, database, "folder", &IoSummary::by_folder);
}

}  // namespace laggard
