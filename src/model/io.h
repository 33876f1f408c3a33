#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/interval.h"
#include "base/string_pool.h"
#include "base/time.h"

namespace laggard {

enum class IoKind : std::uint8_t {
  read,
  write,
  sync,      ///< fsync, fflush.
  metadata,  ///< Asks the file system about names or attributes: open, close, stat, readdir, rename.
  map,       ///< mmap. The reads that follow are page faults, which no tracer of calls sees.
  other,     ///< Touches no storage: lseek, dup, fork.
};

/// One POSIX or STDIO call. Names are in RankEvents::names.
struct IoCall {
  Nanos start = 0;
  Nanos end = 0;
  /// Bytes moved.
  std::int64_t bytes = 0;
  /// Bytes asked for, and where in the file; -1 if unknown.
  std::int64_t size = -1;
  std::int64_t offset = -1;
  NameId call = 0;
  /// 0 if unknown.
  NameId path = 0;
  /// More than 1 when this stands for several calls, whose times add up to its length. 0 for the writing half
  /// of a copy between files.
  std::uint32_t count = 1;
  /// An index into RankEvents::threads.
  std::uint16_t thread = 0;
  IoKind kind = IoKind::other;
  /// The errno of a failed call, or kUnknownError; 0 on success.
  std::uint8_t error = 0;

  static constexpr std::uint8_t kUnknownError = 255;
};

/// What a thread did between two of its calls.
struct ThreadUsage {
  Interval span;
  Nanos on_cpu = 0;
  /// Ready to run, but without a core.
  Nanos queued = 0;
  /// Page faults that went to storage.
  std::uint32_t major_faults = 0;
  std::uint16_t thread = 0;
};

struct IoEvents {
  std::vector<IoCall> calls;
  std::vector<ThreadUsage> usage;
  /// True when the tracer summed calls over intervals, so that their moments are unknown.
  bool aggregated = false;
  /// False when the tracer left out what reads and writes returned.
  bool bytes_known = true;

  bool empty() const { return calls.empty(); }
};

/// Counts of values in buckets an eighth of an octave wide, so that ranks can be merged.
struct IoHistogram {
  struct Bucket {
    /// The mean of the bucket's values is sum / count.
    double sum = 0;
    std::int64_t count = 0;
    std::uint16_t index = 0;
  };

  /// Ascending; none is empty.
  std::vector<Bucket> buckets;

  void add(std::int64_t value, std::int64_t count = 1);
  void merge(const IoHistogram& other);
  /// Empty when nothing was added.
  std::optional<double> quantile(double fraction) const;
};

/// All calls of one name, on one file, or in one folder.
struct IoTotal {
  std::string name;
  std::int64_t calls = 0;
  std::int64_t failed = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  /// Summed over threads.
  Nanos time = 0;
  Nanos longest = 0;
  IoHistogram latency;
  /// Of reads and writes.
  IoHistogram sizes;

  void add(const IoCall& call);
  void merge(const IoTotal& other);
};

/// What the threads that read data did while the training loop waited for it. Times are summed over threads,
/// but for the first two.
struct LoaderTime {
  Nanos wait = 0;
  /// The part of `wait` with a read or a metadata call in flight.
  Nanos in_flight = 0;
  /// The time that they had for work.
  Nanos active = 0;
  Nanos reading = 0;
  /// The part of `reading` in reads under kSmallRead.
  Nanos small_reading = 0;
  Nanos metadata = 0;
  /// The part of `active` for which ThreadUsage is known; the least of it that they ran or queued for a
  /// core; and the queueing alone.
  Nanos sampled = 0;
  Nanos runnable = 0;
  Nanos queued = 0;
  double major_faults = 0;

  static constexpr std::int64_t kSmallRead = 64 << 10;

  LoaderTime& operator+=(const LoaderTime& other);
};

/// The calls of one step. Counts and bytes go to the step in which a call starts; time is split.
struct IoStep {
  std::int64_t calls = 0;
  std::int64_t reads = 0;
  std::int64_t metadata_calls = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  /// Summed over threads.
  Nanos time = 0;
  /// With a call in flight and no compute running.
  Nanos unhidden = 0;
  /// Median latencies; 0 with no such call.
  Nanos median_read = 0;
  Nanos median_metadata = 0;
  LoaderTime loader;
};

/// One of the equal slices of IoSummary::span. A call's bytes are spread over its length.
struct IoSlice {
  float calls = 0;
  float bytes_read = 0;
  float bytes_written = 0;
  /// The share of the slice with a call in flight.
  float busy = 0;
};

struct IoSummary {
  static constexpr std::size_t kMostSlices = 240;
  static constexpr std::size_t kMostNames = 500;

  std::int64_t calls = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  /// If false, no count of bytes in this summary means anything.
  bool bytes_known = true;
  /// Summed over threads.
  Nanos time = 0;
  /// With a call in flight. Empty if calls were aggregated.
  std::optional<Nanos> busy;
  /// The part of `busy` that no compute covers. Empty if the input shows no compute.
  std::optional<Nanos> unhidden;
  /// Distinct paths, and those that were mapped into memory.
  std::int64_t files = 0;
  std::int64_t mapped_files = 0;

  /// Longest first. Beyond kMostNames, files and folders are summed under the empty name, with calls whose
  /// path is unknown.
  std::vector<IoTotal> by_call;
  std::vector<IoTotal> by_file;
  std::vector<IoTotal> by_folder;
  /// In the order of RankSummary::steps.
  std::vector<IoStep> steps;
  /// The deepest folder that holds most of the I/O time during waits for data; empty if none does.
  std::string loader_folder;

  /// From the first call's start to the last one's end, on the rank's own clock.
  Interval span;
  /// Slice i starts at span.start + i * slice_length.
  Nanos slice_length = 0;
  std::vector<IoSlice> slices;
};

}  // namespace laggard
