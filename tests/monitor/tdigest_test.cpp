#include "base/tdigest.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace laggard {
namespace {

TEST(TDigest, IsExactOnFewValuesAndEmptyAfterClear) {
  TDigest digest;
  for (const double value : {5.0, 1.0, std::nan(""), 3.0}) digest.add(value);
  EXPECT_EQ(digest.quantile(0), 1);
  EXPECT_EQ(digest.quantile(0.5), 3);
  EXPECT_EQ(digest.quantile(1), 5);
  digest.clear();
  EXPECT_TRUE(std::isnan(digest.quantile(0.5)));
}

TEST(TDigest, MergedPartsKeepTheRankErrorSmallInAnyOrder) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    std::lognormal_distribution<double> skewed(0, 1 + seed / 2.0);
    std::vector<double> values(6000);
    for (double& value : values) value = skewed(random);
    if (seed % 2 == 1) std::ranges::sort(values);
    std::vector<TDigest> parts(1 + seed * 4);
    for (std::size_t index = 0; index < values.size(); ++index)
      parts[index * parts.size() / values.size()].add(values[index]);
    TDigest whole;
    for (const TDigest& part : parts) whole.merge(part);

    std::ranges::sort(values);
    EXPECT_LE(whole.centroids().size(), TDigest::kCompression);
    EXPECT_EQ(whole.quantile(1), values.back());
    for (const auto& [fraction, error] : {std::pair(0.01, 0.003), {0.5, 0.01}, {0.9, 0.006}, {0.99, 0.003}}) {
      const double rank = std::ranges::lower_bound(values, whole.quantile(fraction)) - values.begin();
      EXPECT_NEAR(rank / 6000, fraction, error) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace laggard
