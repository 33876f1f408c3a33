#include "report/stages/stages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/text.h"

namespace laggard {
namespace {

using StageRanks = std::span<const StageSeries>;

/// The series of each stage.
std::vector<StageRanks> by_stage(const Analysis& analysis) {
  std::vector<StageRanks> stages;
  const std::vector<StageSeries>& all = analysis.capture.stages;
  for (auto first = all.begin(); first != all.end(); first += std::ssize(stages.back())) {
    stages.emplace_back(first, std::find_if(first, all.end(), [&](const StageSeries& other) {
                          return other.pipeline != first->pipeline || other.position != first->position ||
                                 other.stage != first->stage;
                        }));
  }
  return stages;
}

/// Means of tasks are weighted by their number, and the rest by the interval's length, where those are known.
std::optional<double> stage_mean(StageRanks ranks, double StageSample::*field) {
  const bool of_tasks = field == &StageSample::task_seconds || field == &StageSample::item_size;
  double sum = 0;
  double weights = 0;
  for (const StageSeries& series : ranks) {
    for (const StageSample& sample : series.samples) {
      if (!std::isfinite(sample.*field)) continue;
      const double known = of_tasks ? sample.tasks : sample.seconds;
      const double weight = known > 0 ? known : 1;
      sum += weight * sample.*field;
      weights += weight;
    }
  }
  return weights > 0 ? std::optional(sum / weights) : std::nullopt;
}

std::optional<double> stage_sum(StageRanks ranks, double StageSample::*field) {
  std::optional<double> sum;
  for (const StageSeries& series : ranks) {
    for (const StageSample& sample : series.samples) {
      if (std::isfinite(sample.*field)) sum = sum.value_or(0) + sample.*field;
    }
  }
  return sum;
}

struct LeastReady {
  int rank = 0;
  double readiness = 0;
};

std::optional<LeastReady> least_ready(StageRanks ranks) {
  std::optional<LeastReady> least;
  for (const StageSeries& series : ranks) {
    const std::optional<double> readiness = stage_mean({&series, 1}, &StageSample::readiness);
    if (readiness && (!least || *readiness < least->readiness)) least = {series.rank, *readiness};
  }
  return ranks.size() > 1 ? least : std::nullopt;
}

using StageLine = std::array<std::string, 6>;

StageLine stage_line(StageRanks ranks) {
  const StageSeries& first = ranks.front();
  StageLine line{
      printable(abbreviate(first.pipeline.empty() ? first.stage : first.pipeline + "/" + first.stage, 32))};
  if (const auto seconds = stage_mean(ranks, &StageSample::task_seconds))
    line[1] = format_duration(*seconds * kSecond);
  if (const auto rate = stage_mean(ranks, &StageSample::items_per_second))
    line[2] = fmt::format("{:.1f}", *rate);
  if (const auto readiness = stage_mean(ranks, &StageSample::readiness)) line[3] = format_percent(*readiness);
  if (const auto least = least_ready(ranks)) {
    line[4] = fmt::format("{} on rank {}", format_percent(least->readiness), least->rank);
  }
  std::vector<std::string> remarks;
  if (const auto failures = stage_sum(ranks, &StageSample::failures); failures > 0) {
    remarks.push_back(fmt::format("{:.0f} failed", *failures));
  }
  if (const auto correlation = stage_mean(ranks, &StageSample::size_correlation); correlation >= 0.7) {
    remarks.push_back(fmt::format("item size explains the time (r = {:.2f})", *correlation));
  }
  line[5] = fmt::format("{}", fmt::join(remarks, "; "));
  return line;
}

void write_stage_means(StageRanks ranks, JsonWriter& json) {
  json.field("readiness", stage_mean(ranks, &StageSample::readiness))
      .field("task_seconds", stage_mean(ranks, &StageSample::task_seconds))
      .field("tasks", stage_sum(ranks, &StageSample::tasks))
      .field("failures", stage_sum(ranks, &StageSample::failures))
      .field("items_per_second", stage_mean(ranks, &StageSample::items_per_second))
      .field("item_size", stage_mean(ranks, &StageSample::item_size))
      .field("size_correlation", stage_mean(ranks, &StageSample::size_correlation))
      .field("put_wait_seconds", stage_mean(ranks, &StageSample::put_wait_seconds))
      .field("get_wait_seconds", stage_mean(ranks, &StageSample::get_wait_seconds));
}

}  // namespace

std::string stages_text(const Analysis& analysis) {
  constexpr std::size_t kMostLines = 16;
  const std::vector<StageRanks> stages = by_stage(analysis);
  if (stages.empty()) return {};
  std::vector<StageLine> lines = {{"Data stage", "task", "items/s", "ready", "least ready", "remarks"}};
  for (const StageRanks ranks : std::span(stages).first(std::min(stages.size(), kMostLines))) {
    lines.push_back(stage_line(ranks));
  }
  std::vector<std::string> text(lines.size());
  for (std::size_t column = 0; column < lines.front().size(); ++column) {
    std::size_t width = 0;
    for (const StageLine& line : std::span(lines).subspan(1)) width = std::max(width, line[column].size());
    if (width == 0) continue;
    width = std::max(width, lines.front()[column].size());
    for (std::size_t row = 0; row < lines.size(); ++row)
      text[row] += fmt::format("{:<{}}  ", lines[row][column], width);
  }
  std::string table;
  for (const std::string& line : text) table.append(trim(line)).append("\n");
  if (stages.size() > kMostLines) table += fmt::format("and {} more\n", stages.size() - kMostLines);
  return table;
}

void stages_json(const Analysis& analysis, JsonWriter& json) {
  if (analysis.capture.stages.empty()) return;
  json.key("stages").begin_array();
  for (const StageRanks ranks : by_stage(analysis)) {
    const StageSeries& first = ranks.front();
    json.begin_object();
    if (!first.pipeline.empty()) json.field("pipeline", first.pipeline);
    json.field("stage", first.stage).field("position", first.position);
    if (first.concurrency > 0) json.field("concurrency", first.concurrency);
    write_stage_means(ranks, json);
    json.key("ranks").begin_array();
    for (const StageSeries& series : ranks) {
      write_stage_means({&series, 1}, json.begin_object().field("rank", series.rank));
      json.end_object();
    }
    json.end_array().end_object();
  }
  json.end_array();
}

void stages_tables(const Analysis& analysis, Database& database) {
  database.execute(
      "CREATE TABLE stage_samples (rank INTEGER NOT NULL, pipeline TEXT NOT NULL, stage TEXT NOT NULL, "
      "position INTEGER NOT NULL, time_ns INTEGER NOT NULL, seconds REAL, readiness REAL, task_seconds REAL, "
      "task_p90_seconds REAL, task_p99_seconds REAL, tasks INTEGER, failures INTEGER, items_per_second REAL, "
      "item_size REAL, size_correlation REAL, put_wait_seconds REAL, get_wait_seconds REAL)");
  Statement insert = database.prepare("INSERT INTO stage_samples VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
  for (const StageSeries& series : analysis.capture.stages) {
    for (const StageSample& sample : series.samples) {
      insert.run(series.rank, series.pipeline, series.stage, series.position, sample.time, sample.seconds,
                 sample.readiness, sample.task_seconds, sample.task_p90_seconds, sample.task_p99_seconds,
                 sample.tasks, sample.failures, sample.items_per_second, sample.item_size,
                 sample.size_correlation, sample.put_wait_seconds, sample.get_wait_seconds);
    }
  }
}

}  // namespace laggard
