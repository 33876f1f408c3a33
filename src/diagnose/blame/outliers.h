#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "diagnose/blame/episodes.h"

namespace laggard {

/// The time that peers spent on one cause: a row a peer, a column a step.
class Grid {
 public:
  Grid(std::size_t rows, std::size_t columns) : rows_(rows), columns_(columns), cells_(rows * columns) {}

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  std::span<float> operator[](std::size_t row) { return std::span(cells_).subspan(row * columns_, columns_); }
  std::span<const float> operator[](std::size_t row) const {
    return std::span(cells_).subspan(row * columns_, columns_);
  }

 private:
  std::size_t rows_;
  std::size_t columns_;
  std::vector<float> cells_;
};

struct Outlier {
  std::size_t row = 0;
  /// The steps in which it is slow.
  ColumnSet columns;
  /// It stalls now and then, and is not slow for stretches.
  bool sporadic = false;
};

struct PeerComparison {
  /// For each step, what a normal peer spent.
  std::vector<float> normal;
  std::vector<Outlier> outliers;
};

struct ComparisonRules {
  /// No smaller difference is a fault.
  double smallest_gap = 0;
  /// The share of the peers that lie below the anchor of "normal".
  double anchor = 0;
  /// A stall that happens only once names its row if it is at least this long.
  double single_stall = 0;
  /// Rows that other evidence points to, for which the smallest gap is enough. May be empty.
  std::vector<bool> suspected = {};
};

/// Finds the rows that are slower than their peers: throughout, in episodes, or in stalls that fall on them
/// too often for chance.
PeerComparison compare_peers(const Grid& grid, const ComparisonRules& rules);

}  // namespace laggard
