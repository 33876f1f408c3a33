#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/interval.h"
#include "base/tdigest.h"
#include "monitor/collect/collector.h"

namespace laggard::monitor {

/// How an interval's samples are distributed.
struct Spread {
  double p50, p90, p99, max;
};

/// One series in one interval, in its metric's own unit.
struct Row {
  const Metric* metric = nullptr;
  SubjectPtr subject;
  double mean = 0;
  /// What the samples cover, since the Unix epoch.
  Interval span;
  std::int64_t samples = 0;
  std::optional<Spread> spread;
  /// Only if asked for.
  std::vector<TDigest::Centroid> digest;
  /// False if no sample fell into this interval, and the row repeats the one before.
  bool fresh = true;

  /// When the series began; and since then its integral over seconds, and the sum and number of its samples.
  Nanos began = 0;
  double total = 0;
  double sum = 0;
  std::int64_t count = 0;
};

struct Report {
  std::string host;
  Interval span;
  /// Those of one metric stand together.
  std::vector<Row> rows;
};

}  // namespace laggard::monitor
