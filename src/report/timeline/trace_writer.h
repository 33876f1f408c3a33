#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/interval.h"
#include "base/json_writer.h"

namespace laggard {

/// Takes the next piece of the output.
using TextSink = std::function<void(std::string_view)>;

/// Streams a trace in Chrome's JSON format, one event a line.
class TraceWriter {
 public:
  /// Times are written from `origin`: counted from 1970, a viewer's doubles would lose their nanoseconds.
  TraceWriter(TextSink sink, Nanos origin);

  /// What follows belongs to this process. Processes are shown in the order of these calls.
  void begin_process(std::string_view name);
  /// Returns the id of a new thread of the current process.
  int add_thread(std::string_view name);
  /// `arguments` is a JSON object, or empty.
  void slice(int thread, std::string_view category, std::string_view name, Interval span,
             std::string_view arguments);
  void counter(std::string_view name, Nanos time, double value);
  /// Returns the number of slices and counter values.
  std::int64_t finish();

 private:
  void begin_event(char phase, std::string_view name);
  void write_time(std::string_view key, Nanos time);
  void label(std::string_view kind, int thread, std::string_view name);

  TextSink sink_;
  Nanos origin_;
  std::string text_;
  const char* separator_ = "\n";
  int process_ = 0;
  /// Processes and threads share one run of ids, as on Linux. Perfetto takes the lowest for the system's own.
  int last_id_ = 1000;
  std::int64_t events_ = 0;
};

/// A row of the timeline. Viewers drop a slice that overlaps another without nesting in it, so such slices go
/// to further lanes.
class Track {
 public:
  Track(TraceWriter& writer, std::string name) : writer_(&writer), name_(std::move(name)) {}

  /// Slices must come in order of start, the longer first. Returns the thread that it went to.
  int add(std::string_view category, std::string_view name, Interval span, std::string_view arguments = {});

 private:
  struct Lane {
    int thread = 0;
    /// The ends of the open slices, outermost first.
    std::vector<Nanos> open = {};
  };

  TraceWriter* writer_;
  std::string name_;
  std::vector<Lane> lanes_;
};

}  // namespace laggard
