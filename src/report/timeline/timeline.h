#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "model/analysis.h"
#include "report/timeline/rank_view.h"
#include "report/timeline/trace_writer.h"

namespace laggard {

/// Reads one rank's events again. The writers hold one rank's at a time.
using EventSource = std::function<RankEvents(const RankInfo&)>;

// Both write aligned times, and return the number of events written.

/// One Chrome trace: a process for each rank, and one for the counters of each of their hosts.
std::int64_t write_chrome_trace(const Analysis& analysis, std::span<const RankView> ranks,
                                const EventSource& read_events, const TextSink& sink);

/// DFTracer's lines: steps, spans, collectives and I/O calls.
std::int64_t write_pfw(std::span<const RankView> ranks, const EventSource& read_events, const TextSink& sink);

}  // namespace laggard
