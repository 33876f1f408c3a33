#include "report/html/panel.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "base/statistics.h"
#include "base/text.h"

namespace laggard::html {
namespace {

static_assert(std::endian::native == std::endian::little, "the page reads these arrays as little-endian");

constexpr std::size_t kMostLines = 128;
constexpr std::size_t kLinesBesideBand = 24;
constexpr std::size_t kMostPointsInLine = 1200;
constexpr std::size_t kFewestPointsInLine = 16;

bool lower(Point a, Point b) {
  return a.y < b.y;
}

/// Puts the culprits first, then the lines whose mean is furthest from the typical.
void sort_by_interest(std::vector<Line>& lines) {
  std::vector<double> means;
  means.reserve(lines.size());
  for (const Line& line : lines) {
    double sum = 0;
    for (const Point point : line.points) sum += point.y;
    means.push_back(sum / static_cast<double>(line.points.size()));
  }
  const double typical = median(means);
  const auto interest = [&](std::size_t i) {
    return std::pair(lines[i].role == role::kCulprit, std::abs(means[i] - typical));
  };
  std::vector<std::size_t> order(lines.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return interest(a) > interest(b); });
  std::vector<Line> sorted;
  sorted.reserve(lines.size());
  for (const std::size_t i : order) sorted.push_back(std::move(lines[i]));
  lines = std::move(sorted);
}

/// The lowest and the highest value of any of `lines`, in up to `slices` equal slices of x.
std::pair<Line, Line> envelope(std::span<const Line> lines, std::size_t slices) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  float first = kInfinity;
  float last = -kInfinity;
  std::size_t longest = 0;
  for (const Line& line : lines) {
    first = std::min(first, line.points.front().x);
    last = std::max(last, line.points.back().x);
    longest = std::max(longest, line.points.size());
  }
  // Narrower slices would each hold only some of the lines.
  slices = std::clamp<std::size_t>(longest - 1, 1, slices);
  const double width = std::max<double>(last - first, 1e-9) / static_cast<double>(slices);
  std::vector<std::pair<float, float>> ranges(slices, {kInfinity, -kInfinity});
  for (const Line& line : lines) {
    for (const Point point : line.points) {
      auto& [low, high] = ranges[std::min(slices - 1, static_cast<std::size_t>((point.x - first) / width))];
      low = std::min(low, point.y);
      high = std::max(high, point.y);
    }
  }
  std::pair band{Line{"Lowest of the rest", "low"}, Line{"Highest of the rest", "high"}};
  for (std::size_t i = 0; i < slices; ++i) {
    const double x = first + (static_cast<double>(i) + 0.5) * width;
    band.first.add(x, ranges[i].first);
    band.second.add(x, ranges[i].second);
  }
  return band;
}

void write_axis(JsonWriter& json, const Panel& panel) {
  if (!panel.time) {
    json.field("axis", "step").field("xBase", panel.first_step);
    return;
  }
  json.field("axis", "time").field("xBase", 0).field("wallClock", panel.time->wall_clock);
  json.field("origin", to_seconds(panel.time->span.start));
  json.field("duration", to_seconds(std::max<Nanos>(panel.time->span.length(), 1)));
}

}  // namespace

bool Panel::empty() const {
  return std::ranges::all_of(lines, [](const Line& line) { return line.points.empty(); });
}

std::vector<Point> downsample(std::span<const Point> points, std::size_t limit) {
  if (points.size() <= limit) return {points.begin(), points.end()};
  std::vector<Point> kept;
  const std::size_t runs = limit / 2;
  for (std::size_t run = 0; run < runs; ++run) {
    const auto [low, high] = std::minmax_element(points.begin() + run * points.size() / runs,
                                                 points.begin() + (run + 1) * points.size() / runs, lower);
    kept.push_back(*std::min(low, high));
    kept.push_back(*std::max(low, high));
  }
  return kept;
}

void write_panel(JsonWriter& json, Panel panel, std::size_t budget) {
  std::vector<Line>& lines = panel.lines;
  std::erase_if(lines, [](const Line& line) { return line.points.empty(); });
  for (Line& line : lines) {
    if (!std::ranges::is_sorted(line.points, {}, &Point::x))
      std::ranges::stable_sort(line.points, {}, &Point::x);
  }
  const bool banded = lines.size() > kLinesBesideBand &&
                      (lines.size() > kMostLines || lines.size() * kFewestPointsInLine > budget);
  const std::size_t shown = banded ? kLinesBesideBand + 2 : std::max<std::size_t>(lines.size(), 1);
  const std::size_t limit = std::clamp(budget / shown, kFewestPointsInLine, kMostPointsInLine);

  json.begin_object().field("title", abbreviate(panel.title, 120)).field("unit", abbreviate(panel.unit, 24));
  json.field("noun", panel.noun);
  write_axis(json, panel);
  if (banded) {
    sort_by_interest(lines);
    json.field("omitted", lines.size() - kLinesBesideBand);
    auto [low, high] = envelope(std::span(lines).subspan(kLinesBesideBand), limit);
    lines.resize(kLinesBesideBand);
    lines.push_back(std::move(low));
    lines.push_back(std::move(high));
  }
  json.key("lines").begin_array();
  for (const Line& line : lines) {
    const std::vector<Point> points = downsample(line.points, limit);
    json.begin_object().field("label", abbreviate(line.label, 80)).field("role", line.role).key("points");
    write_base64(json, std::as_bytes(std::span(points)));
    json.end_object();
  }
  json.end_array().end_object();
}

void write_base64(JsonWriter& json, std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text = "\"";
  text.reserve(bytes.size() * 4 / 3 + 8);
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    unsigned group = 0;
    for (std::size_t i = 0; i < count; ++i) group |= std::to_integer<unsigned>(bytes[at + i]) << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[(group >> (18 - 6 * i)) & 63] : '=';
  }
  text += '"';
  json.raw(text);
}

}  // namespace laggard::html
