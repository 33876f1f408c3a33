#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace laggard {

/// Values by a database's row id. Rows and look-ups both tend to come in ascending order, which makes this
/// several times faster and smaller than a hash table, or a join in SQL.
template <typename Value>
class IdTable {
 public:
  /// Of several values for one id, the first added is found.
  void add(std::int64_t id, Value value) {
    sorted_ = sorted_ && (rows_.empty() || rows_.back().id < id);
    rows_.push_back({id, value});
  }

  const Value* find(std::int64_t id) {
    if (!sorted_) sort();
    const bool in_place = next_ <= rows_.size() && (next_ == 0 || rows_[next_ - 1].id < id) &&
                          (next_ == rows_.size() || id <= rows_[next_].id);
    if (!in_place) next_ = std::ranges::lower_bound(rows_, id, {}, &Row::id) - rows_.begin();
    return next_ < rows_.size() && rows_[next_].id == id ? &rows_[next_++].value : nullptr;
  }

  std::size_t size() const { return rows_.size(); }

 private:
  struct Row {
    std::int64_t id;
    Value value;
  };

  void sort() {
    std::ranges::stable_sort(rows_, {}, &Row::id);
    sorted_ = true;
  }

  std::vector<Row> rows_;
  std::size_t next_ = 0;
  bool sorted_ = true;
};

}  // namespace laggard
