#include "report/timeline/trace_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

namespace laggard {
namespace {

constexpr std::size_t kTraceChunk = 64 << 10;

}  // namespace

TraceWriter::TraceWriter(TextSink sink, Nanos origin)
    : sink_(std::move(sink)),
      origin_(origin),
      text_(fmt::format(
          R"({{"laggardExport":1,"displayTimeUnit":"ms","baseTimeNanoseconds":{},"traceEvents":[)", origin)) {
}

void TraceWriter::begin_event(char phase, std::string_view name) {
  if (text_.size() >= kTraceChunk) {
    sink_(text_);
    text_.clear();
  }
  fmt::format_to(std::back_inserter(text_), R"({}{{"ph":"{}","pid":{},"name":)",
                 std::exchange(separator_, ",\n"), phase, process_);
  append_json_string(text_, name);
}

void TraceWriter::write_time(std::string_view key, Nanos time) {
  time = std::max<Nanos>(time, 0);
  fmt::format_to(std::back_inserter(text_), R"(,"{}":{}.{:03})", key, time / kMicrosecond,
                 time % kMicrosecond);
}

void TraceWriter::label(std::string_view kind, int thread, std::string_view name) {
  begin_event('M', fmt::format("{}_name", kind));
  text_ += fmt::format(R"(,"tid":{},"args":{{"name":)", thread);
  append_json_string(text_, name);
  text_ += "}}";
  begin_event('M', fmt::format("{}_sort_index", kind));
  text_ += fmt::format(R"(,"tid":{0},"args":{{"sort_index":{0}}}}})", thread);
}

void TraceWriter::begin_process(std::string_view name) {
  process_ = ++last_id_;
  label("process", process_, name);
}

int TraceWriter::add_thread(std::string_view name) {
  label("thread", ++last_id_, name);
  return last_id_;
}

void TraceWriter::slice(int thread, std::string_view category, std::string_view name, Interval span,
                        std::string_view arguments) {
  begin_event('X', name);
  fmt::format_to(std::back_inserter(text_), R"(,"tid":{},"cat":"{}")", thread, category);
  write_time("ts", span.start - origin_);
  write_time("dur", span.length());
  if (!arguments.empty()) text_.append(R"(,"args":)").append(arguments);
  text_ += '}';
  ++events_;
}

void TraceWriter::counter(std::string_view name, Nanos time, double value) {
  if (!std::isfinite(value)) return;
  begin_event('C', name);
  write_time("ts", time - origin_);
  fmt::format_to(std::back_inserter(text_), R"(,"args":{{"value":{}}}}})", value);
  ++events_;
}

std::int64_t TraceWriter::finish() {
  sink_(text_ + "\n]}\n");
  return events_;
}

int Track::add(std::string_view category, std::string_view name, Interval span, std::string_view arguments) {
  auto lane = lanes_.begin();
  for (; lane != lanes_.end(); ++lane) {
    while (!lane->open.empty() && lane->open.back() <= span.start) lane->open.pop_back();
    if (lane->open.empty() || span.end <= lane->open.back()) break;
  }
  if (lane == lanes_.end()) {
    const std::string title = lanes_.empty() ? name_ : fmt::format("{} ({})", name_, lanes_.size() + 1);
    lane = lanes_.insert(lane, {writer_->add_thread(title)});
  }
  lane->open.push_back(span.end);
  writer_->slice(lane->thread, category, name, span, arguments);
  return lane->thread;
}

}  // namespace laggard
