#include <fmt/format.h>

#include <algorithm>

#include "report/timeline/timeline.h"

namespace laggard {
namespace {

/// Threads are numbered from their process's id.
constexpr std::int64_t kPfwIdsInProcess = 1 << 17;

/// FNV-1a, cut to 53 bits so that readers that hold numbers as doubles keep it whole.
std::uint64_t pfw_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash >> 11;
}

/// The category and name that DFTracer's AI annotations give a span of this kind.
std::pair<std::string_view, std::string_view> pfw_label(SpanKind kind, std::string_view name) {
  switch (kind) {
    case SpanKind::input:
      return {"dataloader", "fetch"};
    case SpanKind::checkpoint:
      return {"checkpoint", "capture"};
    case SpanKind::compute:
    case SpanKind::optimizer:
      return {"compute", name};
    case SpanKind::background:
      return {"data", name};
    default:
      return {"app", name};
  }
}

bool is_stdio_call(std::string_view name) {
  constexpr std::string_view kStems[] = {"fopen",  "freopen", "fdopen",   "fclose", "fread",
                                         "fwrite", "fflush",  "fseek",    "ftell",  "fget",
                                         "fput",   "getline", "getdelim", "rewind"};
  return name != "rewinddir" &&
         std::ranges::any_of(kStems, [&](auto stem) { return name.starts_with(stem); });
}

/// The lines of one rank, as one process in the layout of DFTracer 1.0.8.
class PfwProcess {
 public:
  PfwProcess(const RankView& view, const TextSink& sink)
      : view_(view),
        sink_(sink),
        pid_((std::int64_t{view.summary().rank()} + 1) * kPfwIdsInProcess),
        host_hash_(pfw_hash(view.summary().info.host)) {}

  std::int64_t write(RankEvents events) {
    const RankSummary& rank = view_.summary();
    define("HH", rank.info.host, host_hash_);
    define("PR", "rank", std::to_string(rank.rank()));
    const int loop_thread = events.main_thread.value_or(0);
    for (const StepSummary& step : rank.steps) {
      if (const auto span = view_.place(step))
        end(begin("step", "app", loop_thread, *span).field("step", step.number));
    }
    write_spans(events);
    for (const CollectiveSummary& collective : rank.collectives) write_collective(collective);
    defined_paths_.resize(events.names.size());
    for (const IoCall& call : events.io.calls) write_call(call, events.names);
    return events_;
  }

 private:
  JsonWriter& begin_line(std::string_view name, std::string_view category, int thread) {
    json_ = JsonWriter();
    json_.begin_object().field("id", ++lines_).field("name", name).field("cat", category);
    return json_.field("pid", pid_).field("tid", pid_ + thread);
  }

  /// Leaves the arguments open.
  JsonWriter& begin(std::string_view name, std::string_view category, int thread, Interval span) {
    ++events_;
    // Rounding both ends alike keeps nested events nested.
    const std::int64_t start = span.start / kMicrosecond;
    begin_line(name, category, thread).field("ts", start).field("dur", span.end / kMicrosecond - start);
    return json_.field("ph", "X").key("args").begin_object().field("hhash", host_hash_);
  }

  void end(JsonWriter& json) { sink_(json.end_object().end_object().take() + "\n"); }

  void define(std::string_view kind, std::string_view name, const auto& value) {
    begin_line(kind, "dftracer", 0).field("ph", "M").key("args").begin_object().field("hhash", host_hash_);
    end(json_.field("name", name).field("value", value));
  }

  void write_spans(RankEvents& events) {
    std::ranges::sort(events.arguments, {}, &SpanArgument::span);
    auto argument = events.arguments.begin();
    for (std::uint32_t i = 0; i < events.spans.size(); ++i) {
      const HostSpan& span = events.spans[i];
      const std::optional<Interval> placed = view_.place(Interval{span.start, span.end});
      if (!placed) continue;
      const auto [category, name] = pfw_label(span.kind, events.names[span.name]);
      begin(name, category, span.thread, *placed);
      if (name != events.names[span.name]) json_.field("span", events.names[span.name]);
      for (; argument != events.arguments.end() && argument->span <= i; ++argument) {
        if (argument->span == i) json_.field(events.names[argument->key], events.names[argument->value]);
      }
      end(json_);
    }
  }

  void write_collective(const CollectiveSummary& collective) {
    const std::optional<Interval> placed = view_.place(collective);
    if (!placed) return;
    const CollectiveKind& kind = view_.summary().kind_of(collective);
    begin(to_string(kind.operation), "comm", kind.on_device ? kPfwIdsInProcess - 1 : kind.lane, *placed);
    if (kind.bytes >= 0) json_.field("size", kind.bytes);
    end(json_);
  }

  void write_call(const IoCall& call, const StringPool& names) {
    const std::optional<Interval> placed = view_.place(Interval{call.start, call.end});
    if (!placed) return;
    const std::string& path = names[call.path];
    if (call.path != 0 && !defined_paths_[call.path]) define("FH", path, pfw_hash(path));
    defined_paths_[call.path] = true;
    const bool stdio = is_stdio_call(names[call.call]);
    begin(names[call.call], stdio ? "STDIO" : "POSIX", call.thread, *placed);
    if (call.path != 0) json_.field("fhash", pfw_hash(path));
    if (call.kind == IoKind::read || call.kind == IoKind::write) {
      // The result of fread and fwrite counts items.
      if (stdio) json_.field("size", 1);
      if (call.size >= 0) json_.field("count", call.size);
      json_.field("ret", call.error != 0 && call.bytes == 0 ? -1 : call.bytes);
    } else if (call.error != 0) {
      json_.field("ret", -1);
    }
    if (call.offset >= 0) json_.field("offset", call.offset);
    end(json_);
  }

  const RankView& view_;
  const TextSink& sink_;
  std::int64_t pid_;
  std::uint64_t host_hash_;
  JsonWriter json_;
  std::vector<bool> defined_paths_;
  std::int64_t lines_ = 0;
  std::int64_t events_ = 0;
};

}  // namespace

std::int64_t write_pfw(std::span<const RankView> ranks, const EventSource& read_events,
                       const TextSink& sink) {
  std::int64_t events = 0;
  sink("[\n");
  for (const RankView& view : ranks) events += PfwProcess(view, sink).write(read_events(view.summary().info));
  sink("]\n");
  return events;
}

}  // namespace laggard
