#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "base/interval.h"
#include "model/series.h"

namespace laggard {

/// Gathers series within a budget of points: when it is spent, neighbouring points are averaged, over
/// stretches that double as often as needed.
class SeriesBuilder {
 public:
  static constexpr std::size_t kMostSeries = 20'000;

  /// Points that end after `exact_after` are never averaged, and do not count against `budget`.
  explicit SeriesBuilder(std::size_t budget, Nanos exact_after = kNever)
      : budget_(budget), exact_after_(exact_after) {}

  /// The index of the series with that host, metric and device; empty beyond kMostSeries.
  std::optional<std::size_t> declare(Series series);
  /// Ignores a point that is not finite, or no later than the series' last.
  void add(std::size_t index, Interval span, double value);
  /// Those that have points.
  std::vector<Series> finish();

 private:
  void append(Series& series, Interval span, double value);
  void coarsen();

  std::size_t budget_;
  Nanos exact_after_;
  /// 0 until the budget is first spent.
  Nanos stretch_ = 0;
  std::size_t points_ = 0;
  std::vector<Series> series_;
  std::map<std::tuple<std::string, std::string, std::string>, std::size_t> indices_;
};

}  // namespace laggard
