#include <algorithm>
#include <functional>

#include "base/text.h"
#include "report/html/page.h"

namespace laggard::html {
namespace {

constexpr std::size_t kMostStages = 24;
constexpr std::size_t kPointsInAllStages = 64'000;

/// The ranks' series of one stage.
using Stage = std::vector<const StageSeries*>;

enum class StageMeasure : std::uint8_t { readiness, task_time };

std::vector<Stage> group_stages(const std::vector<StageSeries>& all) {
  std::vector<Stage> stages;
  for (const StageSeries& series : all) {
    if (series.samples.empty()) continue;
    const auto same = std::find_if(stages.rbegin(), stages.rend(), [&](const Stage& stage) {
      return stage[0]->stage == series.stage && stage[0]->pipeline == series.pipeline;
    });
    (same == stages.rend() ? stages.emplace_back() : *same).push_back(&series);
  }
  return stages;
}

TimeAxis stage_axis(const std::vector<Stage>& stages) {
  TimeAxis axis{{kNever, kUnknownTime}};
  for (const Stage& stage : stages) {
    for (const StageSeries* series : stage) {
      axis.span.start = std::min(axis.span.start, series->samples.front().time);
      axis.span.end = std::max(axis.span.end, series->samples.back().time);
      axis.wall_clock &= series->wall_clock;
    }
  }
  if (axis.span.length() == 0) axis.span = {axis.span.start - kSecond, axis.span.end + kSecond};
  return axis;
}

Panel stage_panel(const Stage& stage, StageMeasure measure, const TimeAxis& axis,
                  const std::function<bool(int)>& at_fault) {
  const bool readiness = measure == StageMeasure::readiness;
  const std::string pipeline = stage[0]->pipeline.empty() ? "" : stage[0]->pipeline + " / ";
  Panel panel{
      .title = abbreviate(pipeline + stage[0]->stage, 80) + (readiness ? ": data readiness" : ": task time"),
      .unit = readiness ? "%" : "ms",
      .time = axis};
  for (const StageSeries* series : stage) {
    const std::string_view innocent = stage.size() == 1 ? role::kMain : role::kPeer;
    Line line{rank_label(series->rank, series->host), at_fault(series->rank) ? role::kCulprit : innocent};
    for (const StageSample& sample : series->samples) {
      line.add(axis.x(sample.time), readiness ? 100 * sample.readiness : 1000 * sample.task_seconds);
    }
    panel.lines.push_back(std::move(line));
  }
  return panel;
}

}  // namespace

std::vector<Panel> stage_proof(const Page& page, const Finding& finding) {
  if (finding.cause != Cause::input) return {};
  const std::vector<Stage> stages = group_stages(page.analysis.capture.stages);
  if (stages.empty()) return {};
  const TimeAxis axis = stage_axis(stages);
  const auto at_fault = [&](int rank) { return std::ranges::binary_search(finding.ranks, rank); };
  const auto named =
      std::ranges::find(stages, finding.stage, [](const Stage& stage) { return stage[0]->stage; });
  const std::string& pipeline = (named == stages.end() ? stages.front() : *named)[0]->pipeline;

  std::vector<Panel> panels;
  // What training sees, then why.
  for (auto stage = stages.rbegin(); stage != stages.rend() && panels.empty(); ++stage) {
    if ((*stage)[0]->pipeline != pipeline) continue;
    panels.push_back(stage_panel(*stage, StageMeasure::readiness, axis, at_fault));
    if (panels.back().empty()) panels.pop_back();
  }
  if (named != stages.end()) panels.push_back(stage_panel(*named, StageMeasure::task_time, axis, at_fault));
  std::erase_if(panels, std::mem_fn(&Panel::empty));
  return panels;
}

void write_stages(Page& page) {
  std::vector<Stage> stages = group_stages(page.analysis.capture.stages);
  page.json.field("moreStages", stages.size() - std::min(stages.size(), kMostStages));
  stages.resize(std::min(stages.size(), kMostStages));
  const TimeAxis axis = stages.empty() ? TimeAxis{} : stage_axis(stages);
  page.json.key("stages").begin_array();
  for (const Stage& stage : stages) {
    page.json.begin_array();
    for (const StageMeasure measure : {StageMeasure::readiness, StageMeasure::task_time}) {
      Panel panel = stage_panel(stage, measure, axis, [&](int rank) { return page.at_fault(rank); });
      if (!panel.empty()) write_panel(page.json, std::move(panel), kPointsInAllStages / (2 * stages.size()));
    }
    page.json.end_array();
  }
  page.json.end_array();
}

}  // namespace laggard::html
