#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "report/known_time.h"
#include "report/timeline/timeline.h"

namespace laggard {
namespace {

/// Summaries do not tell when a rank's first event was, so the origin lies well before what they do tell.
constexpr Nanos kOriginMargin = 24 * 3600 * kSecond;

/// A chosen event: its track among those of its kind, its aligned time, and its index.
struct Placed {
  int track = 0;
  Interval span;
  std::uint32_t index = 0;
};

std::optional<double> milliseconds(std::optional<Nanos> time) {
  return time ? std::optional(static_cast<double>(*time) / kMillisecond) : std::nullopt;
}

std::string lane_name(const std::vector<std::string>& names, int index, std::string_view noun) {
  const bool named = static_cast<std::size_t>(index) < names.size() && !names[index].empty();
  return named ? names[index] : fmt::format("{} {}", noun, index);
}

class RankTrace {
 public:
  RankTrace(const Analysis& analysis, const RankView& view, TraceWriter& writer)
      : analysis_(analysis), view_(view), rank_(view.summary()), writer_(writer) {}

  void write(RankEvents events) {
    const std::string host = rank_.info.host.empty() ? "" : " (" + rank_.info.host + ")";
    writer_.begin_process(fmt::format("rank {}{}", rank_.rank(), host));
    write_steps();
    write_collectives();
    write_spans(events);
    write_io(events);
    write_device(events);
  }

 private:
  /// `place` gives an item's track and time, `name_of` a track's name, and `write` adds an item to its track.
  template <typename Item>
  void write_tracks(const std::vector<Item>& items, const auto& place, const auto& name_of,
                    const auto& write) {
    std::vector<Placed> chosen;
    for (std::uint32_t i = 0; i < items.size(); ++i) {
      if (const auto [track, span] = place(items[i]); span) chosen.push_back({track, *span, i});
    }
    for_each_in_order(std::move(chosen), name_of, write);
  }

  void for_each_in_order(std::vector<Placed> chosen, const std::function<std::string(int)>& name_of,
                         const std::function<void(Track&, const Placed&)>& write) {
    std::sort(chosen.begin(), chosen.end(), [](const Placed& a, const Placed& b) {
      return std::tie(a.track, a.span.start, b.span.end, a.index) <
             std::tie(b.track, b.span.start, a.span.end, b.index);
    });
    for (auto at = chosen.begin(); at != chosen.end();) {
      const int id = at->track;
      Track track(writer_, name_of(id));
      for (; at != chosen.end() && at->track == id; ++at) write(track, *at);
    }
  }

  void write_steps() {
    const std::vector<Nanos>& waiting = analysis_.ranks[view_.index()].waiting;
    write_tracks(
        rank_.steps, [&](const StepSummary& step) { return std::pair(0, view_.place(step)); },
        [](int) { return "steps"; },
        [&](Track& track, const Placed& placed) {
          const StepSummary& step = rank_.steps[placed.index];
          JsonWriter json;
          json.begin_object().field("step", step.number).field("complete", step.complete);
          const KnownTime time = known_time(
              rank_, step.time, waiting.empty() ? std::nullopt : std::optional(waiting[placed.index]));
          json.field("input_ms", milliseconds(time.input)).field("compute_ms", milliseconds(time.compute));
          json.field("checkpoint_ms", milliseconds(time.checkpoint))
              .field("host_ms", milliseconds(time.host));
          json.field("communication_ms", milliseconds(time.communication))
              .field("waiting_ms", milliseconds(time.waiting));
          track.add("step", fmt::format("step {}", step.number), placed.span, json.end_object().take());
        });
  }

  std::string group_track(int group) const {
    if (group == kNoGroup) return "collectives";
    const Group& info = rank_.info.groups[group];
    return std::string(trim("collectives " + (info.label.empty() ? info.name : info.label)));
  }

  void write_collective(Track& track, const Placed& placed) {
    const CollectiveSummary& collective = rank_.collectives[placed.index];
    const CollectiveKind& kind = rank_.kind_of(collective);
    const Match* match = view_.match(placed.index);
    const bool late = match != nullptr && match->last.rank == view_.index();
    const int late_rank = match != nullptr ? analysis_.capture.ranks[match->last.rank].rank() : 0;

    JsonWriter json;
    json.begin_object();
    if (kind.bytes >= 0) json.field("bytes", kind.bytes);
    if (collective.sequence >= 0) json.field("sequence", collective.sequence);
    if (kind.peer != kNoPeer) json.field("peer", kind.peer);
    if (match != nullptr) {
      json.field("late", late).field("late_rank", late_rank).field("late_by_ms", milliseconds(match->wait));
      json.field("transfer_ms", milliseconds(match->transfer)).field("certain", match->certain);
    }
    const std::string name(kind.operation == Operation::unknown ? "collective" : to_string(kind.operation));
    track.add("collective", late ? "LATE " + name : name, placed.span, json.end_object().take());
    if (match == nullptr || late) return;
    const Interval wait{placed.span.start, std::min(match->last_arrival, placed.span.end)};
    if (wait.length() > 0) waits_.push_back({0, wait, static_cast<std::uint32_t>(late_rank)});
  }

  void write_collectives() {
    write_tracks(
        rank_.collectives,
        [&](const CollectiveSummary& collective) {
          return std::pair(rank_.kind_of(collective).group, view_.place(collective));
        },
        [&](int group) { return group_track(group); },
        [&](Track& track, const Placed& placed) { write_collective(track, placed); });
    for_each_in_order(
        std::move(waits_), [](int) { return "waiting for peers"; },
        [](Track& track, const Placed& wait) {
          track.add("waiting", fmt::format("waits for rank {}", wait.index), wait.span);
        });
  }

  void write_spans(RankEvents& events) {
    std::ranges::sort(events.arguments, {}, &SpanArgument::span);
    write_tracks(
        events.spans,
        [&](const HostSpan& span) {
          return std::pair(int{span.thread}, view_.place(Interval{span.start, span.end}));
        },
        [&](int thread) { return lane_name(events.threads, thread, "thread"); },
        [&](Track& track, const Placed& placed) {
          const HostSpan& span = events.spans[placed.index];
          const auto arguments =
              std::ranges::equal_range(events.arguments, placed.index, {}, &SpanArgument::span);
          JsonWriter json;
          if (!arguments.empty()) json.begin_object();
          for (const SpanArgument& argument : arguments)
            json.field(events.names[argument.key], events.names[argument.value]);
          if (!arguments.empty()) json.end_object();
          track.add(to_string(span.kind), events.names[span.name], placed.span, json.take());
        });
  }

  void write_io(const RankEvents& events) {
    write_tracks(
        events.io.calls,
        [&](const IoCall& call) {
          return std::pair(int{call.thread}, view_.place(Interval{call.start, call.end}));
        },
        [&](int thread) { return "I/O of " + lane_name(events.threads, thread, "thread"); },
        [&](Track& track, const Placed& placed) {
          const IoCall& call = events.io.calls[placed.index];
          JsonWriter json;
          json.begin_object();
          if (call.path != 0) json.field("path", events.names[call.path]);
          if (call.kind == IoKind::read || call.kind == IoKind::write) json.field("bytes", call.bytes);
          if (call.offset >= 0) json.field("offset", call.offset);
          if (call.count > 1) json.field("calls", call.count);
          if (call.error != 0)
            json.field("error", call.error == IoCall::kUnknownError ? "failed" : std::strerror(call.error));
          track.add("io", events.names[call.call], placed.span, json.end_object().take());
        });
  }

  void write_device(const RankEvents& events) {
    write_tracks(
        events.device,
        [&](const DeviceEvent& event) {
          return std::pair(int{event.stream}, view_.place({event.start, event.end}, event.launch));
        },
        [&](int stream) { return lane_name(events.streams, stream, "stream"); },
        [&](Track& track, const Placed& placed) {
          const DeviceEvent& event = events.device[placed.index];
          track.add(event.kind == DeviceKind::compute ? "kernel" : to_string(event.kind),
                    events.names[event.name], placed.span);
        });
  }

  const Analysis& analysis_;
  const RankView& view_;
  const RankSummary& rank_;
  TraceWriter& writer_;
  /// The index of each is the rank that it waits for.
  std::vector<Placed> waits_;
};

/// `first` is the first rank's events, which tell the time where no summary does.
Nanos trace_origin(const Analysis& analysis, std::span<const RankView> ranks, const RankEvents& first) {
  Nanos earliest = kNever;
  const auto note = [&](const RankView& view, Nanos time) {
    earliest = std::min(earliest, view.clock().align(time));
  };
  if (!first.spans.empty()) note(ranks.front(), first.spans.front().start);
  for (const RankView& view : ranks) {
    const RankSummary& rank = view.summary();
    if (!rank.steps.empty()) note(view, rank.steps.front().span.start);
    if (!rank.collectives.empty()) note(view, rank.collectives.front().start);
    if (rank.device && rank.device->totals.span.length() > 0) note(view, rank.device->totals.span.start);
    if (rank.io && rank.io->calls > 0) note(view, rank.io->span.start);
  }
  for (const Series& series : analysis.capture.series) {
    if (ranks.empty() && !series.times.empty()) earliest = std::min(earliest, series.times.front());
  }
  return earliest == kNever ? 0 : (earliest / kSecond) * kSecond - kOriginMargin;
}

/// The time that the chosen steps cover; all time if there are none.
Interval counter_window(std::span<const RankView> ranks) {
  Interval window{kLatestTime, -kLatestTime};
  for (const RankView& view : ranks) {
    if (const std::optional<Interval> extent = view.extent()) {
      window = {std::min(window.start, extent->start), std::max(window.end, extent->end)};
    }
  }
  return window.length() >= 0 ? window : Interval{-kLatestTime, kLatestTime};
}

void write_series(const Series& series, const Clock& clock, Interval window, TraceWriter& writer) {
  const std::string device = series.device.empty() ? "" : " " + series.device;
  const std::string name = series.metric + device + (series.unit.empty() ? "" : " (" + series.unit + ")");
  for (std::size_t i = 0; i < series.times.size(); ++i) {
    // A viewer holds a value from its time on, and a sample describes the interval before its time.
    const Interval span{clock.align(series.start_of(i)), clock.align(series.times[i])};
    if (span.overlaps(window)) writer.counter(name, std::max(span.start, window.start), series.values[i]);
  }
}

/// Leaves out the hosts on which only other ranks ran.
void write_node_counters(const Analysis& analysis, std::span<const RankView> ranks, TraceWriter& writer) {
  std::map<std::string_view, std::vector<const Series*>> by_host;
  for (const Series& series : analysis.capture.series) by_host[series.host].push_back(&series);
  std::set<std::string_view> job_hosts;
  for (const RankSummary& rank : analysis.capture.ranks) job_hosts.insert(rank.info.host);
  const Interval window = counter_window(ranks);
  for (const auto& [host, all_series] : by_host) {
    const auto resident = std::ranges::find(
        ranks, host, [](const RankView& view) -> std::string_view { return view.summary().info.host; });
    if (resident == ranks.end() && !host.empty() && job_hosts.contains(host)) continue;
    writer.begin_process(host.empty() ? "node" : fmt::format("node {}", host));
    const Clock clock = resident == ranks.end() || host.empty() ? Clock{} : resident->clock();
    for (const Series* series : all_series) write_series(*series, clock, window, writer);
  }
}

}  // namespace

std::int64_t write_chrome_trace(const Analysis& analysis, std::span<const RankView> ranks,
                                const EventSource& read_events, const TextSink& sink) {
  RankEvents first = ranks.empty() ? RankEvents{} : read_events(ranks.front().summary().info);
  TraceWriter writer(sink, trace_origin(analysis, ranks, first));
  for (const RankView& view : ranks) {
    RankTrace(analysis, view, writer)
        .write(&view == ranks.data() ? std::exchange(first, {}) : read_events(view.summary().info));
  }
  write_node_counters(analysis, ranks, writer);
  return writer.finish();
}

}  // namespace laggard
