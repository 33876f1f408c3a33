#include "report/compare/run_profile.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "report/database.h"

namespace laggard {
namespace {

std::int64_t single_integer(Database& database, std::string_view sql) {
  Statement query = database.prepare(sql);
  return query.next() ? query.integer(0) : 0;
}

void check_database_version(Database& database) {
  if (single_integer(database, "PRAGMA application_id") != kDatabaseApplicationId) {
    throw Error("this is not a database that Laggard wrote");
  }
  if (const auto version = single_integer(database, "PRAGMA user_version"); version > kDatabaseVersion) {
    throw Error(fmt::format("a newer Laggard wrote this (format {}; this one reads up to {})", version,
                            kDatabaseVersion));
  }
}

void read_step_series(Database& database, RunProfile& run) {
  Statement query = database.prepare(
      "SELECT AVG(1.0 * total_ns / step_count), AVG(samples / step_count), COUNT(samples) = COUNT(*), "
      "MAX(step_count) "
      "FROM steps WHERE complete AND total_ns > 0 GROUP BY step ORDER BY step");
  while (query.next()) {
    run.step_times.push_back(query.real(0));
    if (query.integer(2) != 0) run.samples.push_back(query.real(1) * static_cast<double>(run.ranks.size()));
    if (query.integer(3) < 1 || __builtin_add_overflow(run.steps, query.integer(3), &run.steps))
      throw Error("its table of steps is damaged: a step_count is impossible");
  }
  if (run.samples.size() != run.step_times.size()) run.samples.clear();
}

void read_rank_phases(Database& database, RunProfile& run) {
  std::string means;
  for (const char* phase : kComparedPhases)
    means += fmt::format(", 1.0 * SUM(s.{}_ns) / SUM(step_count)", phase);
  Statement query = database.prepare("SELECT rank, r.host" + means +
                                     " FROM steps s JOIN ranks r USING (rank) WHERE complete GROUP BY rank");
  while (query.next()) {
    RunProfile::Rank& rank = run.ranks[static_cast<int>(query.integer(0))];
    rank.host = query.text(1);
    for (int i = 0; i < std::ssize(rank.phases); ++i)
      rank.phases[i] = query.is_null(2 + i) ? NAN : query.real(2 + i);
  }
}

void read_name_times(Database& database, RunProfile& run, const std::string& kind) {
  // The totals cover the whole capture. Its stubs of steps count by their length, so that they dilute
  // nothing.
  Statement query = database.prepare(
      fmt::format("WITH length AS (SELECT rank, 1.0 * SUM(total_ns) * SUM(complete * step_count) / "
                  "SUM(complete * total_ns) AS steps "
                  "FROM steps GROUP BY rank) "
                  "SELECT rank, name, self_ns / steps FROM {}s JOIN length USING (rank) WHERE steps > 0",
                  kind));
  while (query.next()) {
    const auto rank = run.ranks.find(static_cast<int>(query.integer(0)));
    if (rank != run.ranks.end()) rank->second.names[{kind, std::string(query.text(1))}] += query.real(2);
  }
}

void read_causes(Database& database, RunProfile& run) {
  Statement query = database.prepare(
      "SELECT id, cause, stage, headline, lost_fraction, upper_bound FROM findings WHERE NOT minor ORDER BY "
      "id");
  Statement ranks =
      database.prepare("SELECT value FROM findings f, json_each(f.ranks) WHERE f.id = ? ORDER BY value");
  while (query.next()) {
    RunProfile::Cause& finding = run.findings.emplace_back();
    finding.cause = query.text(1);
    finding.stage = query.text(2);
    finding.headline = query.text(3);
    if (!query.is_null(4)) finding.lost_fraction = query.real(4);
    finding.upper_bound = query.integer(5) != 0;
    for (ranks.bind(query.integer(0)); ranks.next();)
      finding.ranks.push_back(static_cast<int>(ranks.integer(0)));
  }
}

}  // namespace

RunProfile read_run_profile(Database& database) {
  check_database_version(database);
  RunProfile run;
  run.rank_count = single_integer(database, "SELECT COUNT(*) FROM ranks");
  read_rank_phases(database, run);
  read_step_series(database, run);
  read_name_times(database, run, "kernel");
  read_name_times(database, run, "operator");
  read_causes(database, run);
  return run;
}

}  // namespace laggard
