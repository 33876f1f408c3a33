#pragma once

#include <algorithm>
#include <vector>

namespace laggard {

/// A stable sort that takes nearly linear time where the items are a few long sorted runs, as a trace's are.
template <typename Item, typename Less>
void sort_runs(std::vector<Item>& items, Less less) {
  constexpr std::size_t kShortRun = 32;
  std::vector<typename std::vector<Item>::iterator> starts;
  for (auto start = items.begin(); start != items.end();
       start = std::is_sorted_until(start, items.end(), less)) {
    if (starts.size() > items.size() / kShortRun) return std::stable_sort(items.begin(), items.end(), less);
    starts.push_back(start);
  }
  const auto start_of = [&](std::size_t run) { return run < starts.size() ? starts[run] : items.end(); };
  for (std::size_t width = 1; width < starts.size(); width *= 2) {
    for (std::size_t run = 0; run + width < starts.size(); run += 2 * width) {
      // Only where the two overlap is there anything to merge.
      const auto middle = starts[run + width];
      std::inplace_merge(std::upper_bound(starts[run], middle, *middle, less), middle,
                         std::lower_bound(middle, start_of(run + 2 * width), *(middle - 1), less), less);
    }
  }
}

}  // namespace laggard
