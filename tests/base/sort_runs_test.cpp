#include "base/sort_runs.h"

#include <gtest/gtest.h>

#include <random>

namespace laggard {
namespace {

TEST(SortRuns, EqualsAStableSort) {
  std::mt19937 random(1);
  const auto by_key = [](std::pair<int, int> a, std::pair<int, int> b) { return a.first < b.first; };
  for (int round = 0; round < 200; ++round) {
    std::vector<std::pair<int, int>> items;
    for (int run = 0, key = 0; run < round % 12; ++run, key = static_cast<int>(random() % 100)) {
      for (auto left = random() % 150; left > 0; --left)
        items.emplace_back(key += static_cast<int>(random() % 2), items.size());
    }
    if (round % 5 == 0) std::shuffle(items.begin(), items.end(), random);
    auto expected = items;
    std::stable_sort(expected.begin(), expected.end(), by_key);
    sort_runs(items, by_key);
    ASSERT_EQ(items, expected);
  }
}

}  // namespace
}  // namespace laggard
