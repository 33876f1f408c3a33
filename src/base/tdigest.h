#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace laggard {

/// Quantiles of a stream in bounded memory: the merging t-digest of Dunning and Ertl, with the arcsine scale,
/// which is finest in the tails.
class TDigest {
 public:
  struct Centroid {
    double mean;
    double weight;
  };

  /// No more centroids than this remain after a merge.
  static constexpr std::size_t kCompression = 100;

  /// Ignores a value that is not finite.
  void add(double value, double weight = 1);
  void merge(const TDigest& other);
  /// Keeps the memory.
  void clear();

  /// The least value at 0, the greatest at 1; NaN if empty.
  double quantile(double fraction);
  /// In order of mean.
  const std::vector<Centroid>& centroids();

 private:
  void compress();

  /// The first `merged_` are sorted centroids; the rest wait for the next merge.
  std::vector<Centroid> centroids_;
  std::size_t merged_ = 0;
  double weight_ = 0;
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = -std::numeric_limits<double>::infinity();
};

}  // namespace laggard
