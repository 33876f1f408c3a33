#include <algorithm>

#include "base/statistics.h"
#include "report/html/page.h"

namespace laggard::html {
namespace {

constexpr std::size_t kPointsInRunPanel = 1200;

/// Empty unless all ranks that ran a step say how many samples it had.
Panel throughput_panel(const Page& page) {
  std::vector<double> rates(page.grid.columns());
  page.grid.for_each_cell(page.analysis.capture, [&](std::size_t column, Cell cell) {
    const StepSummary& step = page.step(cell);
    rates[column] += step.samples > 0 ? step.samples / to_seconds(step.time.total()) : NAN;
  });
  Line line;
  for (std::size_t column = 0; column < rates.size(); ++column)
    line.add(static_cast<double>(page.grid.number(column) - page.grid.number(0)), rates[column]);
  return {.title = page.rows.size() > 1 ? "Throughput, summed over the ranks" : "Throughput",
          .unit = "samples/s",
          .first_step = page.grid.number(0),
          .lines = {std::move(line)}};
}

}  // namespace

Panel step_time_panel(const Page& page, const std::optional<TimeAxis>& axis) {
  Line line;
  for (std::size_t column = 0; column < page.grid.columns(); ++column) {
    const std::span<const Cell> cells = page.grid.column(column);
    std::vector<double> lengths;
    for (std::size_t i = 0; i < cells.size(); i += page.grid.sampling_stride(column))
      lengths.push_back(static_cast<double>(page.step(cells[i]).time.total()));
    const double x = axis ? axis->x(page.clock(cells[0].rank).align(page.step(cells[0]).span.end))
                          : static_cast<double>(page.grid.number(column) - page.grid.number(0));
    line.add(x, to_ms(median(std::move(lengths))));
  }
  return {.title = page.rows.size() > 1 ? "Step time, median of the ranks" : "Step time",
          .unit = "ms",
          .time = axis,
          .first_step = page.grid.number(0),
          .lines = {std::move(line)}};
}

void write_run(Page& page) {
  page.json.key("run").begin_array();
  if (page.grid.columns() > 1) {
    write_panel(page.json, step_time_panel(page, std::nullopt), kPointsInRunPanel);
    if (Panel panel = throughput_panel(page); !panel.empty()) {
      write_panel(page.json, std::move(panel), kPointsInRunPanel);
    }
  }
  page.json.end_array();
}

}  // namespace laggard::html
