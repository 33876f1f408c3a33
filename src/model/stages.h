#pragma once

#include <string>
#include <vector>

#include "base/time.h"

namespace laggard {

/// One stage of one rank's data pipeline over one interval. What is unknown is NaN.
struct StageSample {
  /// The end of the interval.
  Nanos time = 0;
  /// The share of the interval in which the stage's output queue was not empty.
  double readiness = 0;
  /// The mean time of a task.
  double task_seconds = 0;
};

struct StageSeries {
  int rank = 0;
  std::string host;
  std::string stage;
  /// The order in the pipeline; the last stage feeds training.
  int position = 0;
  std::vector<StageSample> samples;
};

}  // namespace laggard
