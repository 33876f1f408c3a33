#include "base/tdigest.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace laggard {
namespace {

/// The quantile up to which a centroid that begins at `start` may reach: one unit further on the scale.
double centroid_limit(double start) {
  constexpr double kUnit = 2 * std::numbers::pi / TDigest::kCompression;
  const double angle = std::asin(std::clamp(2 * start - 1, -1.0, 1.0)) + kUnit;
  return (std::sin(std::min(angle, std::numbers::pi / 2)) + 1) / 2;
}

}  // namespace

void TDigest::add(double value, double weight) {
  if (!std::isfinite(value) || !(weight > 0)) return;
  if (centroids_.size() >= 128) compress();
  centroids_.push_back({value, weight});
  weight_ += weight;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
}

void TDigest::merge(const TDigest& other) {
  const std::vector<Centroid> added = other.centroids_;  // `other` may be this digest
  centroids_.insert(centroids_.end(), added.begin(), added.end());
  weight_ += other.weight_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  compress();
}

void TDigest::clear() {
  std::vector<Centroid> memory = std::move(centroids_);
  memory.clear();
  *this = {};
  centroids_ = std::move(memory);
}

void TDigest::compress() {
  if (merged_ == centroids_.size()) return;
  std::ranges::sort(centroids_, {}, &Centroid::mean);
  std::size_t last = 0;
  double before = 0;
  double limit = centroid_limit(0) * weight_;
  for (std::size_t index = 1; index < centroids_.size(); ++index) {
    Centroid& open = centroids_[last];
    const Centroid next = centroids_[index];
    if (before + open.weight + next.weight <= limit) {
      open.weight += next.weight;
      open.mean = std::lerp(open.mean, next.mean, next.weight / open.weight);
    } else {
      before += open.weight;
      limit = centroid_limit(before / weight_) * weight_;
      centroids_[++last] = next;
    }
  }
  centroids_.resize(merged_ = last + 1);
}

const std::vector<TDigest::Centroid>& TDigest::centroids() {
  compress();
  return centroids_;
}

double TDigest::quantile(double fraction) {
  if (centroids_.empty()) return std::numeric_limits<double>::quiet_NaN();
  if (fraction <= 0) return min_;
  if (fraction >= 1) return max_;
  // A centroid's mean stands at the middle of its weight, and the extremes at the two ends.
  const double target = fraction * weight_;
  double position = 0;
  double value = min_;
  double before = 0;
  for (const Centroid& centroid : centroids()) {
    const double middle = before + centroid.weight / 2;
    if (target < middle) return std::lerp(value, centroid.mean, (target - position) / (middle - position));
    position = middle;
    value = centroid.mean;
    before += centroid.weight;
  }
  return std::lerp(value, max_, (target - position) / (weight_ - position));
}

}  // namespace laggard
