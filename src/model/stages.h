#pragma once

#include <limits>
#include <string>
#include <vector>

#include "base/time.h"

namespace laggard {

/// One stage of one rank's data pipeline over one interval. What is unknown is NaN.
struct StageSample {
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  /// The end of the interval.
  Nanos time = 0;
  /// The length of the interval.
  double seconds = kUnknown;
  /// The share of the interval in which the stage's output queue was not empty.
  double readiness = kUnknown;
  /// Over the tasks that succeeded: their mean time, and its percentiles.
  double task_seconds = kUnknown;
  double task_p90_seconds = kUnknown;
  double task_p99_seconds = kUnknown;
  /// Finished tasks, failures included.
  double tasks = kUnknown;
  double failures = kUnknown;
  /// Items taken from the output queue.
  double items_per_second = kUnknown;
  /// The mean size of a task's item, in the job's own unit (usually bytes).
  double item_size = kUnknown;
  /// Pearson's r between item size and task time, over the interval's tasks.
  double size_correlation = kUnknown;
  /// The mean time that one put into, or one get from, the output queue was blocked.
  double put_wait_seconds = kUnknown;
  double get_wait_seconds = kUnknown;
};

/// Importers may give a stage in several pieces; after diagnosis Capture::stages holds each stage of each
/// rank once, in order of pipeline, position and rank, with its samples in order of time.
struct StageSeries {
  int rank = 0;
  std::string host;
  /// Tells a rank's pipelines apart ("train", "evaluation"); usually empty.
  std::string pipeline;
  std::string stage;
  /// The order in the pipeline; the last stage feeds training.
  int position = 0;
  /// How many tasks may run at once; 0 if unknown.
  int concurrency = 0;
  /// False when times do not count from the Unix epoch.
  bool wall_clock = true;
  std::vector<StageSample> samples;
};

}  // namespace laggard
