#pragma once

#include <string>
#include <vector>

#include "monitor/collect/events.h"

namespace laggard::monitor {

inline constexpr Nanos kShortestSampleInterval = 10 * kMillisecond;

/// How the daemon runs. An empty text switches its part off.
struct Settings {
  std::string listen = "127.0.0.1:9465";
  /// Empty means this user's default.
  std::string socket;
  Nanos interval = 60 * kSecond;
  Nanos sample_interval = kSecond;

  Roots roots;
  /// Empty means all.
  std::vector<std::string> collectors;
  std::vector<std::string> devices;
  std::vector<EventGroup> events;
  std::vector<std::string> cgroups;
  std::string dcgm_exporter;
  bool tracing = true;

  std::string json_lines;
  bool json_digests = false;
  std::string history;
  Nanos retention = 7 * 86400 * kSecond;
  std::string otlp;
  std::vector<std::string> otlp_headers;
};

/// Collectors that can stall are kept apart, each lane on its own thread, so that they delay no others.
enum class Lane : std::uint8_t { kernel, counters, processes, fabric, gpu };
inline constexpr std::size_t kLaneCount = 5;

struct CollectorPlan {
  std::string name;
  Lane lane;
  /// It is not sampled more often than this, whatever the sample interval.
  Nanos shortest_period;
  std::function<CollectorPtr()> make;
};

/// Throws Error if `settings` name a collector that does not exist.
std::vector<CollectorPlan> plan_collectors(const Settings& settings);
/// For each group, one collector for the node and one for the cgroups.
std::vector<CollectorPlan> plan_event_collectors(const Settings& settings,
                                                 const std::vector<EventGroup>& groups);

/// Reads "25ms", "1.5s", "5m", "12h" or "7d"; a bare number is seconds. Throws an Error that names `option`.
Nanos parse_duration(std::string_view text, std::string_view option);

}  // namespace laggard::monitor
