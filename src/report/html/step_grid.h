#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/capture.h"

namespace laggard::html {

/// One rank's step: indices into Capture::ranks, and into that rank's steps.
struct Cell {
  std::uint32_t rank = 0;
  std::uint32_t step = 0;

  auto operator<=>(const Cell&) const = default;
};

/// The complete steps of all ranks, in a column for each step number.
class StepGrid {
 public:
  explicit StepGrid(const Capture& capture);

  bool empty() const { return numbers_.empty(); }
  std::size_t columns() const { return numbers_.size(); }
  std::int64_t number(std::size_t column) const { return numbers_[column]; }
  /// `number` must be that of a complete step.
  std::size_t column_of(std::int64_t number) const;
  /// Never empty; in order of rank.
  std::span<const Cell> column(std::size_t column) const {
    return std::span(cells_).subspan(starts_[column], starts_[column + 1] - starts_[column]);
  }
  const std::vector<Cell>& cells() const { return cells_; }

 private:
  std::vector<std::int64_t> numbers_;
  std::vector<std::size_t> starts_;
  std::vector<Cell> cells_;
};

}  // namespace laggard::html
