#include "reduce/io.h"

#include <algorithm>
#include <numeric>

#include "reduce/io_steps.h"

namespace laggard {
namespace {

constexpr std::uint32_t kNoIoTotal = UINT32_MAX;

/// Totals by the name that `key` gives each call. Only the longest get one of their own, so that a million
/// files do not take a million histograms.
template <typename Key>
std::vector<IoTotal> total_io_by(const std::vector<IoCall>& calls, const StringPool& names, Key key) {
  std::vector<Nanos> weight(names.size());
  for (const IoCall& call : calls) weight[key(call)] += call.end - call.start + 1;
  std::vector<NameId> kept;
  for (NameId id = 1; id < names.size(); ++id) {
    if (weight[id] > 0) kept.push_back(id);
  }
  const std::size_t count = std::min(kept.size(), IoSummary::kMostNames);
  std::ranges::partial_sort(kept, kept.begin() + count, [&](NameId a, NameId b) {
    return weight[a] != weight[b] ? weight[a] > weight[b] : a < b;
  });

  std::vector<IoTotal> totals(count);
  std::vector<std::uint32_t> total_of(names.size(), kNoIoTotal);
  for (std::uint32_t index = 0; index < count; ++index) {
    totals[index].name = names[kept[index]];
    total_of[kept[index]] = index;
  }
  std::optional<IoTotal> rest;
  for (const IoCall& call : calls) {
    const std::uint32_t index = total_of[key(call)];
    (index != kNoIoTotal ? totals[index] : rest ? *rest : rest.emplace()).add(call);
  }
  if (rest) totals.push_back(std::move(*rest));
  std::ranges::stable_sort(totals, std::greater(), &IoTotal::time);
  return totals;
}

void total_io_by_names(const RankEvents& events, IoSummary& summary) {
  const std::vector<IoCall>& calls = events.io.calls;
  StringPool folders;
  std::vector<NameId> folder_of(events.names.size());
  std::vector<bool> seen(events.names.size());
  std::vector<bool> mapped(events.names.size());
  for (const IoCall& call : calls) {
    if (call.path == 0) continue;
    if (call.kind == IoKind::map) mapped[call.path] = true;
    if (seen[call.path]) continue;
    seen[call.path] = true;
    folder_of[call.path] = folders.intern(parent_folder(events.names[call.path]));
  }
  summary.files = std::count(seen.begin(), seen.end(), true);
  summary.mapped_files = std::count(mapped.begin(), mapped.end(), true);
  summary.by_call = total_io_by(calls, events.names, [](const IoCall& call) { return call.call; });
  summary.by_file = total_io_by(calls, events.names, [](const IoCall& call) { return call.path; });
  summary.by_folder = total_io_by(calls, folders, [&](const IoCall& call) { return folder_of[call.path]; });
  for (const IoTotal& total : summary.by_call) {
    summary.calls += total.calls;
    summary.bytes_read += total.bytes_read;
    summary.bytes_written += total.bytes_written;
    summary.time += total.time;
  }
}

IntervalSet io_in_flight(const std::vector<IoCall>& calls) {
  std::vector<Interval> intervals;
  intervals.reserve(calls.size());
  for (const IoCall& call : calls) {
    if (call.kind != IoKind::other) intervals.push_back({call.start, call.end});
  }
  return IntervalSet(std::move(intervals));
}

void slice_io(const std::vector<IoCall>& calls, const IntervalSet& busy, IoSummary& summary) {
  summary.span = {calls[0].start, calls[0].end};
  for (const IoCall& call : calls)
    summary.span = {std::min(summary.span.start, call.start), std::max(summary.span.end, call.end)};
  const Nanos origin = summary.span.start;
  const Nanos length = summary.slice_length =
      std::max(summary.span.length() / static_cast<Nanos>(IoSummary::kMostSlices) + 1, kMillisecond);
  const auto window = [&](Nanos index) {
    return Interval{origin + index * length, origin + (index + 1) * length};
  };

  struct Sums {
    double calls = 0;
    double read = 0;
    double written = 0;
  };
  std::vector<Sums> sums(summary.span.length() / length + 1);
  for (const IoCall& call : calls) {
    const Nanos first = (call.start - origin) / length;
    sums[first].calls += call.count;
    if (call.bytes == 0) continue;
    const Nanos last = (call.end - origin) / length;
    for (Nanos index = first; index <= last; ++index) {
      const Nanos inside = std::min(call.end, window(index).end) - std::max(call.start, window(index).start);
      const double share =
          first == last ? 1 : static_cast<double>(inside) / static_cast<double>(call.end - call.start);
      (call.kind == IoKind::read ? sums[index].read : sums[index].written) +=
          share * static_cast<double>(call.bytes);
    }
  }
  for (const Sums& sum : sums) {
    const double share = static_cast<double>(busy.length_within(window(std::ssize(summary.slices)))) /
                         static_cast<double>(length);
    summary.slices.push_back({static_cast<float>(sum.calls), static_cast<float>(sum.read),
                              static_cast<float>(sum.written), static_cast<float>(share)});
  }
}

}  // namespace

std::optional<IoSummary> reduce_io(const RankEvents& events, const RankSummary& so_far,
                                   const IntervalSet& compute, const IntervalSet& input_wait) {
  if (events.io.empty()) return std::nullopt;
  IoSummary summary{.bytes_known = events.io.bytes_known};
  total_io_by_names(events, summary);
  const IntervalSet busy = io_in_flight(events.io.calls);
  slice_io(events.io.calls, busy, summary);
  if (events.io.aggregated) return summary;

  const IntervalSet unhidden = busy.subtract(compute);
  summary.busy = busy.length();
  if (!compute.empty()) summary.unhidden = unhidden.length();
  reduce_io_steps(events, so_far.steps, unhidden, input_wait, summary);
  return summary;
}

}  // namespace laggard
