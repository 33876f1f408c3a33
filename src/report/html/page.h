#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "base/string_pool.h"
#include "model/analysis.h"
#include "report/html/panel.h"
#include "report/html/step_grid.h"

namespace laggard::html {

/// The page gives durations in milliseconds.
inline double to_ms(double nanoseconds) {
  return std::round(nanoseconds) / kMillisecond;
}

/// Milliseconds in each Cause up to communication, which here leaves out the last: waiting for peers. What is
/// unknown is NaN.
using Phases = std::array<double, 6>;
inline constexpr std::size_t kWaitingPhase = 5;

void write_phases(JsonWriter& json, const Phases& phases);

/// What the parts of the page share while they write its JSON.
class Page {
 public:
  explicit Page(const Analysis& source);

  const RankSummary& rank(std::size_t index) const { return analysis.capture.ranks[index]; }
  const StepSummary& step(Cell cell) const { return rank(cell.rank).steps[cell.step]; }
  const Clock& clock(std::size_t index) const { return analysis.ranks[index].clock; }
  Phases phases(Cell cell) const;
  /// The mean step or, with no steps, the whole capture. The rank must have a total.
  Phases mean_phases(std::size_t index) const;
  /// True if a finding names this rank.
  bool at_fault(int rank) const;
  /// True unless the two are known to run different stages of the model.
  bool same_role(std::size_t first, std::size_t second) const;
  /// An index into `names`, which the page holds once.
  NameId name(std::string_view text);

  const Analysis& analysis;
  const StepGrid grid;
  /// Indices of ranks, grouped by host: the rows of the heat map.
  std::vector<std::uint32_t> rows;
  /// Steps to embed in detail.
  std::vector<Cell> finding_cells;
  std::vector<Cell> worst_cells;
  StringPool names;
  JsonWriter json;

 private:
  std::vector<int> culprits_;
};

/// "Rank 2 (node1)".
std::string rank_label(int rank, const std::string& host);

// Each of these adds members to the open object.
void write_findings(Page& page);
/// After write_findings().
void write_heat_map(Page& page);
/// After write_heat_map().
void write_step_details(Page& page);
void write_run(Page& page);
void write_stages(Page& page);
void write_system(Page& page);
void write_tables(Page& page);
void write_profile(Page& page);

/// The charts of the data pipeline that bear out `finding`.
std::vector<Panel> stage_proof(const Page& page, const Finding& finding);
/// The median rank's step time, by step number or on `axis`.
Panel step_time_panel(const Page& page, const std::optional<TimeAxis>& axis);

}  // namespace laggard::html
