#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "monitor/sink/report.h"

namespace laggard::monitor {

/// One exported name with its series. Prometheus and OTLP get the same families.
struct Family {
  enum class Type : std::uint8_t { gauge, counter, summary };

  Type type;
  std::string name;
  std::string help;
  std::span<const Row> rows;
  double scale;

  /// Of a gauge or a counter.
  double value(const Row& row) const {
    return scale * (type == Type::counter && row.metric->total != nullptr ? row.total : row.mean);
  }
  /// Of a summary: each quantile with its value.
  std::array<std::pair<double, double>, 4> quantiles(const Row& row) const {
    const Spread& spread = *row.spread;
    return {{{0.5, scale * spread.p50},
             {0.9, scale * spread.p90},
             {0.99, scale * spread.p99},
             {1, scale * spread.max}}};
  }
};

inline std::vector<Family> families_of(const Report& report) {
  std::vector<Family> families;
  for (auto first = report.rows.begin(); first != report.rows.end();) {
    const Metric& metric = *first->metric;
    const auto last =
        std::find_if(first, report.rows.end(), [&](const Row& row) { return row.metric != &metric; });
    const auto add = [&](Family::Type type, const std::string& name, const char* more) {
      families.push_back(
          {type, "laggard_" + name, metric.help + std::string(more), {first, last}, metric.unit.to_base});
    };
    add(&metric.unit == &kRunningTotal ? Family::Type::counter : Family::Type::gauge, metric.exported, ".");
    if (metric.total != nullptr) add(Family::Type::counter, metric.total, ", as a running total.");
    if (metric.bursts) {
      add(Family::Type::summary, "sampled_" + std::string(metric.exported), ": the last interval's samples.");
    }
    first = last;
  }
  return families;
}

}  // namespace laggard::monitor
