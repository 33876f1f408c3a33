#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/interval.h"
#include "base/json_writer.h"

namespace laggard::html {

struct Point {
  float x = 0;
  float y = 0;
};

/// How a line is drawn. The name of a Cause is a role too.
namespace role {
inline constexpr std::string_view kCulprit = "culprit";
inline constexpr std::string_view kPeer = "peer";
inline constexpr std::string_view kMain = "main";
}  // namespace role

struct Line {
  std::string label;
  std::string_view role = role::kMain;
  std::vector<Point> points = {};

  /// Passes over what is unknown.
  void add(double x, double y) {
    if (std::isfinite(static_cast<float>(y)))
      points.push_back({static_cast<float>(x), static_cast<float>(y)});
  }
};

struct TimeAxis {
  Interval span;
  bool wall_clock = true;

  /// In milliseconds.
  double x(Nanos time) const { return static_cast<double>(time - span.start) / kMillisecond; }
};

/// One line chart.
struct Panel {
  std::string title;
  std::string unit;
  /// What one line stands for: "rank", "disk".
  std::string noun = "rank";
  /// If empty, x counts steps from `first_step`.
  std::optional<TimeAxis> time = {};
  std::int64_t first_step = 0;
  std::vector<Line> lines = {};

  bool empty() const;
};

/// At most `limit` of the points, which are in order of x: the lowest and the highest of each run of
/// neighbours, so that no spike or dip is lost.
std::vector<Point> downsample(std::span<const Point> points, std::size_t limit);

/// Writes about `budget` points at most. Of very many lines, the culprits and the most unusual are kept, and
/// the others become a band.
void write_panel(JsonWriter& json, Panel panel, std::size_t budget);

/// The bytes as a JSON string in base64.
void write_base64(JsonWriter& json, std::span<const std::byte> bytes);

}  // namespace laggard::html
