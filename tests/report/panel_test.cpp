#include "report/html/panel.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "report/html/step_grid.h"

namespace laggard::html {
namespace {

TEST(Downsample, KeepsOrderTheLimitAndBothExtremes) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Point> points(1 + random() % 500);
    for (std::size_t i = 0; i < points.size(); ++i)
      points[i] = {static_cast<float>(i), static_cast<float>(random() % 9999)};
    const std::size_t limit = 2 + random() % 100;
    const std::vector<Point> kept = downsample(points, limit);
    ASSERT_LE(kept.size(), limit);
    ASSERT_TRUE(std::ranges::is_sorted(kept, {}, &Point::x));
    ASSERT_EQ(std::ranges::max(kept, {}, &Point::y).y, std::ranges::max(points, {}, &Point::y).y);
    ASSERT_EQ(std::ranges::min(kept, {}, &Point::y).y, std::ranges::min(points, {}, &Point::y).y);
  }
}

TEST(Panel, KeepsTheCulpritAndTheOddOneOutOfManyLines) {
  Panel panel;
  for (int i = 0; i < 1000; ++i) {
    const float level = i == 700 ? 9 : 1;
    panel.lines.push_back(
        {"line " + std::to_string(i), i == 900 ? role::kCulprit : role::kPeer, {{0, level}, {1, level}}});
  }
  JsonWriter json;
  write_panel(json, panel, 2000);
  const std::string text = json.take();
  EXPECT_NE(text.find("line 700"), std::string::npos);
  EXPECT_NE(text.find("line 900"), std::string::npos);
  EXPECT_NE(text.find("\"omitted\":976"), std::string::npos);
}

TEST(Base64, MatchesRfc4648) {
  for (const auto& [plain, coded] :
       {std::pair{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}}) {
    JsonWriter json;
    write_base64(json, std::as_bytes(std::span(std::string_view(plain))));
    EXPECT_EQ(json.take(), '"' + std::string(coded) + '"');
  }
}

TEST(StepGrid, JoinsUnequalRangesAndLeavesOutStubs) {
  Capture capture;
  capture.ranks.resize(2);
  capture.ranks[0].steps = {{.number = 7}, {.number = 5}, {.number = 8, .complete = false}};
  capture.ranks[1].steps = {{.number = 7}, {.number = 1000}};
  const StepGrid grid(capture);
  ASSERT_EQ(grid.columns(), 3U);
  EXPECT_EQ(grid.number(2), 1000);
  EXPECT_TRUE(std::ranges::equal(grid.column(0), std::vector<Cell>{{0, 1}}));
  EXPECT_TRUE(std::ranges::equal(grid.column(grid.column_of(7)), std::vector<Cell>{{0, 0}, {1, 0}}));
}

}  // namespace
}  // namespace laggard::html
