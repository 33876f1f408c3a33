#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/statistics.h"
#include "base/text.h"
#include "report/html/page.h"

namespace laggard::html {
namespace {

constexpr std::size_t kMostFindings = 12;
constexpr std::size_t kMostEpisodes = 300;
constexpr std::size_t kMostNamedCulprits = 3;
constexpr std::size_t kPointsInProof = 2400;

constexpr std::array kProofTitles{"Wait for input", "Compute", "Checkpointing", "Host time",
                                  "Exposed communication"};

/// A step in which the fault shows, and by how many milliseconds.
struct Symptom {
  Cell cell;
  double excess = 0;
};

struct Proof {
  Panel panel;
  std::vector<Symptom> symptoms = {};
};

/// One step's time in the finding's phase, over some of the ranks.
struct Sample {
  std::vector<double> values;
  Cell worst;
  double most = -1;

  void add(Cell cell, double ms) {
    if (std::isnan(ms)) return;
    values.push_back(ms);
    if (ms > most) std::tie(worst, most) = std::pair(cell, ms);
  }
};

Panel proof_panel(const Page& page, const Finding& finding) {
  return {.title = fmt::format("{} in each step", kProofTitles[static_cast<std::size_t>(finding.cause)]),
          .unit = "ms",
          .first_step = page.grid.number(0)};
}

double time_in(const Page& page, Cell cell, Cause cause) {
  return page.phases(cell)[static_cast<std::size_t>(cause)];
}

enum class Side : std::uint8_t { culprit, peer, unrelated };

/// Peers run the same stage of the model as a culprit, unless no such rank is innocent.
std::vector<Side> take_sides(const Page& page, const Finding& finding) {
  std::vector<Side> sides(page.rows.size(), Side::unrelated);
  std::vector<std::optional<int>> stages;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (!std::ranges::binary_search(finding.ranks, page.rank(i).rank())) continue;
    sides[i] = Side::culprit;
    stages.push_back(page.analysis.ranks[i].pipeline_stage);
  }
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const bool alike = std::ranges::find(stages, page.analysis.ranks[i].pipeline_stage) != stages.end();
    if (alike && sides[i] != Side::culprit) sides[i] = Side::peer;
  }
  if (std::ranges::count(sides, Side::peer) == 0) std::ranges::replace(sides, Side::unrelated, Side::peer);
  return sides;
}

/// The ranks at fault beside their peers.
Proof prove_ranks(const Page& page, const Finding& finding) {
  const std::vector<Side> sides = take_sides(page, finding);
  const bool named = finding.ranks.size() <= kMostNamedCulprits;
  Proof proof{proof_panel(page, finding)};
  std::vector<Line>& lines = proof.panel.lines;
  if (!named)
    lines.push_back({fmt::format("Median of the {} at fault", finding.ranks.size()), role::kCulprit});
  for (std::size_t i = 0; named && i < finding.ranks.size(); ++i) {
    const RankSummary* rank = page.analysis.capture.find_rank(finding.ranks[i]);
    lines.push_back({rank_label(finding.ranks[i], rank != nullptr ? rank->info.host : ""), role::kCulprit});
  }
  const bool alike_only = std::ranges::count(sides, Side::unrelated) > 0;
  lines.push_back({alike_only ? "Median of the same model stage" : "Median of the others", role::kPeer});

  for (std::size_t column = 0; column < page.grid.columns(); ++column) {
    const auto x = static_cast<double>(page.grid.number(column) - page.grid.number(0));
    Sample culprits;
    Sample peers;
    const std::size_t stride = page.grid.sampling_stride(column);
    std::size_t peers_seen = 0;
    for (const Cell cell : page.grid.column(column)) {
      if (sides[cell.rank] == Side::unrelated) continue;
      if (sides[cell.rank] == Side::peer && peers_seen++ % stride != 0) continue;
      const double ms = time_in(page, cell, finding.cause);
      (sides[cell.rank] == Side::culprit ? culprits : peers).add(cell, ms);
      if (named && sides[cell.rank] == Side::culprit) {
        lines[std::ranges::find(finding.ranks, page.rank(cell.rank).rank()) - finding.ranks.begin()].add(x,
                                                                                                         ms);
      }
    }
    const double usual = median(std::move(peers.values));
    lines.back().add(x, usual);
    if (culprits.most < 0) continue;
    if (!named) lines.front().add(x, median(std::move(culprits.values)));
    proof.symptoms.push_back({culprits.worst, culprits.most - (std::isnan(usual) ? 0 : usual)});
  }
  return proof;
}

/// Each step's slowest rank beside the median if the fault moves about, else the phase beside the whole step.
Proof prove_job(const Page& page, const Finding& finding) {
  const bool rotating = finding.scope == Scope::rotating;
  Proof proof{proof_panel(page, finding)};
  Line usual{page.rows.size() > 1 ? "Median rank" : kProofTitles[static_cast<std::size_t>(finding.cause)],
             rotating ? role::kPeer : to_string(finding.cause)};
  Line slowest{"That step's slowest rank", role::kCulprit};
  for (std::size_t column = 0; column < page.grid.columns(); ++column) {
    const auto x = static_cast<double>(page.grid.number(column) - page.grid.number(0));
    Sample all;
    for (const Cell cell : page.grid.column(column)) all.add(cell, time_in(page, cell, finding.cause));
    if (all.most < 0) continue;
    const double middle = median(std::move(all.values));
    usual.add(x, middle);
    slowest.add(x, all.most);
    proof.symptoms.push_back({all.worst, rotating ? all.most - middle : middle});
  }
  if (usual.points.empty()) return proof;
  proof.panel.lines.push_back(std::move(usual));
  if (!rotating) slowest = {"Whole step", role::kMain, std::move(step_time_panel(page, {}).lines[0].points)};
  proof.panel.lines.push_back(std::move(slowest));
  return proof;
}

/// The step at the middle of the lost time: neither a lone outlier, nor a quiet step between the bad ones.
std::optional<Cell> telling_step(const Page& page, const Finding& finding, std::vector<Symptom> symptoms) {
  const auto outside_episodes = [&](const Symptom& symptom) {
    const std::int64_t number = page.step(symptom.cell).number;
    return !finding.episodes.empty() && std::ranges::none_of(finding.episodes, [&](const Episode& episode) {
      return !episode.steps || (episode.steps->first <= number && number <= episode.steps->last);
    });
  };
  std::erase_if(symptoms,
                [&](const Symptom& symptom) { return symptom.excess <= 0 || outside_episodes(symptom); });
  std::ranges::sort(symptoms, {}, &Symptom::excess);
  double remaining = 0;
  for (const Symptom& symptom : symptoms) remaining += symptom.excess / 2;
  for (const Symptom& symptom : symptoms) {
    remaining -= symptom.excess;
    if (remaining <= 0) return symptom.cell;
  }
  return std::nullopt;
}

void write_proofs(Page& page, const Finding& finding) {
  std::vector<Panel> panels = stage_proof(page, finding);
  if (finding.cause != Cause::hang && !page.grid.empty()) {
    Proof proof = finding.ranks.empty() ? prove_job(page, finding) : prove_ranks(page, finding);
    // One or two points make no line: the page then shows each rank's step as a bar.
    if (page.grid.columns() > 2 && !proof.panel.empty()) {
      panels.insert(panels.begin(), std::move(proof.panel));
      if (panels.size() > 2) panels.erase(panels.begin() + 1);
    }
    if (const std::optional<Cell> cell = telling_step(page, finding, std::move(proof.symptoms))) {
      page.finding_cells.push_back(*cell);
      page.json.field("cell",
                      std::vector<std::int64_t>{page.rank(cell->rank).rank(), page.step(*cell).number});
    }
  }
  page.json.key("panels").begin_array();
  for (Panel& panel : panels) write_panel(page.json, std::move(panel), kPointsInProof);
  page.json.end_array();
}

void write_episodes(JsonWriter& json, const Finding& finding) {
  json.field("episodeCount", finding.episodes.size()).key("episodes").begin_array();
  for (const Episode& episode :
       std::span(finding.episodes).first(std::min(kMostEpisodes, finding.episodes.size()))) {
    json.begin_object();
    if (episode.steps) json.field("first", episode.steps->first).field("last", episode.steps->last);
    if (episode.time)
      json.field("start", to_seconds(episode.time->start)).field("end", to_seconds(episode.time->end));
    json.end_object();
  }
  json.end_array();
}

void write_cost(JsonWriter& json, const Finding& finding) {
  json.field("headline", finding.headline).field("cost", finding.lost_fraction);
  json.field("upperBound", finding.upper_bound);
}

std::span<const Finding> costliest(const std::vector<Finding>& findings) {
  return std::span(findings).first(std::min(kMostFindings, findings.size()));
}

}  // namespace

void write_findings(Page& page) {
  JsonWriter& json = page.json;
  const std::span<const Finding> shown = costliest(page.analysis.findings);
  json.field("moreFindings", page.analysis.findings.size() - shown.size()).key("findings").begin_array();
  for (const Finding& finding : shown) {
    write_cost(json.begin_object(), finding);
    json.field("cause", to_string(finding.cause)).field("confidence", to_string(finding.confidence));
    json.field("ranks", finding.ranks)
        .field("stage", finding.stage)
        .field("periodSteps", finding.period_steps);
    json.field("evidence", finding.evidence).field("advice", finding.advice);
    write_episodes(json, finding);
    write_proofs(page, finding);
    json.end_object();
  }
  json.end_array().key("minor").begin_array();
  for (const Finding& finding : costliest(page.analysis.minor)) {
    write_cost(json.begin_object(), finding);
    json.end_object();
  }
  json.end_array().field("notes", page.analysis.notes);
}

}  // namespace laggard::html
