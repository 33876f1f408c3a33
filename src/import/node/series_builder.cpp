#include "import/node/series_builder.h"

#include <cmath>
#include <utility>

namespace laggard {

std::optional<std::size_t> SeriesBuilder::declare(Series series) {
  auto key = std::tuple(series.host, series.metric, series.device);
  if (const auto found = indices_.find(key); found != indices_.end()) return found->second;
  if (series_.size() >= kMostSeries) return std::nullopt;
  series_.push_back(std::move(series));
  return indices_[std::move(key)] = series_.size() - 1;
}

void SeriesBuilder::add(std::size_t index, Interval span, double value) {
  Series& series = series_[index];
  const bool in_order = series.times.empty() || span.end > series.times.back();
  if (!in_order || !std::isfinite(value) || span.start < 0 || span.length() <= 0 || span.end > kLatestTime)
    return;
  append(series, span, value);
  while (points_ > budget_ && stretch_ < kLatestTime / 2) coarsen();
}

void SeriesBuilder::append(Series& series, Interval span, double value) {
  const bool exact = span.end > exact_after_;
  if (!exact && stretch_ > 0 && !series.times.empty() &&
      series.times.back() / stretch_ == span.end / stretch_) {
    const double length = to_seconds(span.length());
    series.values.back() = std::lerp(series.values.back(), value, length / (length + series.lengths.back()));
    series.lengths.back() =
        static_cast<float>(to_seconds(span.end - series.start_of(series.times.size() - 1)));
    series.times.back() = span.end;
    return;
  }
  series.times.push_back(span.end);
  series.values.push_back(value);
  series.lengths.push_back(static_cast<float>(to_seconds(span.length())));
  if (!exact) ++points_;
}

void SeriesBuilder::coarsen() {
  stretch_ = std::max(stretch_ * 2, kSecond);
  points_ = 0;
  for (Series& series : series_) {
    const Series fine{.times = std::exchange(series.times, {}),
                      .values = std::exchange(series.values, {}),
                      .lengths = std::exchange(series.lengths, {})};
    for (std::size_t index = 0; index < fine.times.size(); ++index) {
      append(series, {fine.start_of(index), fine.times[index]}, fine.values[index]);
    }
  }
}

std::vector<Series> SeriesBuilder::finish() {
  std::erase_if(series_, [](const Series& series) { return series.times.empty(); });
  for (Series& series : series_) {
    series.times.shrink_to_fit();
    series.values.shrink_to_fit();
    series.lengths.shrink_to_fit();
  }
  return std::move(series_);
}

}  // namespace laggard
