#include "reduce/io_steps.h"

#include <algorithm>
#include <map>

namespace laggard {
namespace {

/// A thread that does less than this share of the busiest one's loading only reads a file now and then.
constexpr double kLeastLoaderShare = 0.05;
constexpr double kLoaderFolderShare = 0.75;

bool loads_data(const IoCall& call) {
  return call.kind == IoKind::read || call.kind == IoKind::metadata || call.kind == IoKind::map;
}

struct WeightedLatency {
  Nanos latency = 0;
  std::int64_t weight = 0;
};

/// 0 if nothing has weight.
Nanos weighted_median(std::vector<WeightedLatency>& values) {
  std::ranges::sort(values, {}, &WeightedLatency::latency);
  std::int64_t total = 0;
  for (const WeightedLatency& value : values) total += value.weight;
  std::int64_t seen = 0;
  for (const WeightedLatency& value : values) {
    seen += value.weight;
    if (seen > 0 && 2 * seen >= total) return value.latency;
  }
  return 0;
}

struct IoThread {
  std::vector<const IoCall*> calls;
  std::vector<const ThreadUsage*> usage;
  /// Its traced spans, if it is a worker that has some.
  std::vector<Interval> work;
  /// Its loading calls during waits for data.
  double wait_time = 0;
  double wait_calls = 0;

  template <typename Wanted>
  IntervalSet time_in(Wanted wanted) const {
    std::vector<Interval> intervals;
    for (const IoCall* call : calls) {
      if (wanted(*call)) intervals.push_back({call->start, call->end});
    }
    return IntervalSet(std::move(intervals));
  }
};

class IoStepReducer {
 public:
  IoStepReducer(const RankEvents& events, std::span<const StepSummary> steps, const IntervalSet& input_wait,
                IoSummary& summary)
      : events_(events), steps_(steps), summary_(summary) {
    std::vector<Interval> spans;
    for (const StepSummary& step : steps) spans.push_back(step.span);
    wait_ = input_wait.intersect(IntervalSet(std::move(spans)));
    summary.steps.resize(steps.size());
  }

  void count_calls() {
    std::vector<std::vector<WeightedLatency>> reads(steps_.size());
    std::vector<std::vector<WeightedLatency>> metadata(steps_.size());
    for (const IoCall& call : events_.io.calls) {
      const std::size_t index = first_ending_after(call.start);
      if (index == steps_.size() || !steps_[index].span.contains(call.start)) continue;
      IoStep& step = summary_.steps[index];
      const Nanos latency = (call.end - call.start) / std::max<std::int64_t>(call.count, 1);
      step.calls += call.count;
      if (call.kind == IoKind::write) step.bytes_written += call.bytes;
      if (call.kind == IoKind::read) {
        step.reads += call.count;
        step.bytes_read += call.bytes;
        // By bytes, or the many tiny reads of a file's headers would speak for the one that brings its data.
        reads[index].push_back({latency, events_.io.bytes_known ? call.bytes : call.count});
      } else if (call.kind == IoKind::metadata) {
        step.metadata_calls += call.count;
        metadata[index].push_back({latency, call.count});
      }
    }
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      summary_.steps[index].median_read = weighted_median(reads[index]);
      summary_.steps[index].median_metadata = weighted_median(metadata[index]);
    }
  }

  void split_time(const IntervalSet& unhidden) {
    spread(unhidden, [](IoStep& step) -> Nanos& { return step.unhidden; });
    spread(wait_, [](IoStep& step) -> Nanos& { return step.loader.wait; });
    const std::map<std::uint16_t, IoThread> threads = gather_threads();
    double most_time = 0;
    double most_calls = 0;
    for (const auto& [index, thread] : threads) {
      spread(thread.time_in([](const IoCall&) { return true; }),
             [](IoStep& step) -> Nanos& { return step.time; });
      most_time = std::max(most_time, thread.wait_time);
      most_calls = std::max(most_calls, thread.wait_calls);
    }
    for (const auto& [index, thread] : threads) {
      if (thread.wait_time > kLeastLoaderShare * most_time ||
          thread.wait_calls > kLeastLoaderShare * most_calls)
        add_loader(thread);
    }
    spread(IntervalSet(std::move(in_flight_)), [](IoStep& step) -> Nanos& { return step.loader.in_flight; });
    summary_.loader_folder = busiest_folder();
  }

 private:
  std::size_t first_ending_after(Nanos time) const {
    return std::ranges::upper_bound(steps_, time, {}, [](const StepSummary& step) { return step.span.end; }) -
           steps_.begin();
  }

  /// Adds to each step the length of `set` within it.
  template <typename Field>
  void spread(const IntervalSet& set, Field field) {
    if (set.empty()) return;
    for (std::size_t index = first_ending_after(set.intervals().front().start);
         index < steps_.size() && steps_[index].span.start < set.intervals().back().end; ++index) {
      field(summary_.steps[index]) += set.length_within(steps_[index].span);
    }
  }

  std::map<std::uint16_t, IoThread> gather_threads() const {
    std::map<std::uint16_t, IoThread> threads;
    for (const IoCall& call : events_.io.calls) {
      IoThread& thread = threads[call.thread];
      thread.calls.push_back(&call);
      if (!loads_data(call) || wait_.touching({call.start, call.end + 1}).empty()) continue;
      thread.wait_time += static_cast<double>(wait_.length_within({call.start, call.end}));
      thread.wait_calls += call.count;
    }
    for (const ThreadUsage& usage : events_.io.usage) threads[usage.thread].usage.push_back(&usage);
    for (const HostSpan& span : events_.spans) {
      const auto thread = span.kind == SpanKind::background ? threads.find(span.thread) : threads.end();
      if (thread != threads.end()) thread->second.work.push_back({span.start, span.end});
    }
    return threads;
  }

  void add_loader(const IoThread& thread) {
    const IntervalSet loading = thread.time_in(loads_data);
    if (loading.empty()) return;
    const Interval life{loading.intervals().front().start, loading.intervals().back().end};
    const IntervalSet active =
        (thread.work.empty() ? IntervalSet({life}) : IntervalSet(thread.work).unite(loading))
            .intersect(wait_);
    const auto during_wait = [&](auto wanted) { return thread.time_in(wanted).intersect(active); };
    const auto is_read = [](const IoCall& call) { return call.kind == IoKind::read; };
    const auto is_small = [&](const IoCall& call) {
      return is_read(call) && call.bytes < LoaderTime::kSmallRead * call.count;
    };
    const auto is_metadata = [&](const IoCall& call) { return loads_data(call) && !is_read(call); };
    spread(active, [](IoStep& step) -> Nanos& { return step.loader.active; });
    spread(during_wait(is_read), [](IoStep& step) -> Nanos& { return step.loader.reading; });
    spread(during_wait(is_small), [](IoStep& step) -> Nanos& { return step.loader.small_reading; });
    spread(during_wait(is_metadata), [](IoStep& step) -> Nanos& { return step.loader.metadata; });
    const IntervalSet in_flight = loading.intersect(active);
    in_flight_.insert(in_flight_.end(), in_flight.intervals().begin(), in_flight.intervals().end());
    for (const ThreadUsage* usage : thread.usage) add_usage(*usage, active);
    for (const IoCall* call : thread.calls) {
      if (loads_data(*call) && call->path != 0)
        wait_by_path_[call->path] += wait_.length_within({call->start, call->end});
    }
  }

  /// A sample does not say when in its span the thread ran, so the time outside the wait is taken to come
  /// first.
  void add_usage(const ThreadUsage& usage, const IntervalSet& active) {
    const Nanos length = usage.span.length();
    const Nanos inside = active.length_within(usage.span);
    if (inside == 0) return;
    const Nanos runnable =
        std::max<Nanos>(std::min(usage.on_cpu + usage.queued, length) - (length - inside), 0);
    for (std::size_t index = first_ending_after(usage.span.start);
         index < steps_.size() && steps_[index].span.start < usage.span.end; ++index) {
      const Interval step = steps_[index].span;
      const Nanos part =
          active.length_within({std::max(step.start, usage.span.start), std::min(step.end, usage.span.end)});
      const auto scaled = [&](double amount, Nanos whole) {
        return amount * static_cast<double>(part) / static_cast<double>(whole);
      };
      LoaderTime& loader = summary_.steps[index].loader;
      loader.sampled += part;
      loader.runnable += static_cast<Nanos>(scaled(static_cast<double>(runnable), inside));
      loader.queued +=
          static_cast<Nanos>(scaled(static_cast<double>(std::min(usage.queued, length)), length));
      loader.major_faults += scaled(usage.major_faults, length);
    }
  }

  std::string busiest_folder() const {
    std::map<std::string_view, Nanos> parents;
    Nanos total = 0;
    for (const auto& [path, time] : wait_by_path_) {
      parents[parent_folder(events_.names[path])] += time;
      total += time;
    }
    // Paths in order share a prefix with their neighbours, so a folder with most of the time holds the middle
    // one.
    std::string_view folder;
    Nanos before = 0;
    for (auto entry = parents.begin(); entry != parents.end() && before <= total / 2;
         before += entry++->second)
      folder = entry->first;
    for (; folder.size() > 1 && folder != "."; folder = parent_folder(folder)) {
      Nanos inside = 0;
      for (const auto& [parent, time] : parents) {
        if (parent.starts_with(folder) && (parent.size() == folder.size() || parent[folder.size()] == '/'))
          inside += time;
      }
      if (static_cast<double>(inside) > kLoaderFolderShare * static_cast<double>(total))
        return std::string(folder);
    }
    return {};
  }

  const RankEvents& events_;
  std::span<const StepSummary> steps_;
  IoSummary& summary_;
  IntervalSet wait_;
  std::vector<Interval> in_flight_;
  std::map<NameId, Nanos> wait_by_path_;
};

}  // namespace

void reduce_io_steps(const RankEvents& events, std::span<const StepSummary> steps,
                     const IntervalSet& unhidden, const IntervalSet& input_wait, IoSummary& summary) {
  if (steps.empty()) return;
  IoStepReducer reducer(events, steps, input_wait, summary);
  reducer.count_calls();
  reducer.split_time(unhidden);
}

}  // namespace laggard
