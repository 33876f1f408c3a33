#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/events.h"

namespace laggard {

/// Appends a thread or a stream. Those past the 65,536th share one index.
std::uint16_t add_track(std::vector<std::string>& tracks, std::string name);

/// Numbers threads or streams as they appear, and names them "<prefix><id>".
class TrackNumbers {
 public:
  TrackNumbers(std::vector<std::string>& tracks, std::string_view prefix)
      : tracks_(tracks), prefix_(prefix) {}
  std::uint16_t operator()(std::int64_t id);

 private:
  std::vector<std::string>& tracks_;
  std::string_view prefix_;
  std::unordered_map<std::int64_t, std::uint16_t> known_;
};

inline bool is_memory_task(std::string_view name) {
  return name.starts_with("MEMCPY") || name.starts_with("MEMSET");
}

/// Marks as launches the operators at whose start device work was launched.
void mark_launches(RankEvents& events);

/// Which part of the software reported a host span.
enum class HostLayer : std::uint8_t { framework, task_queue, python_frame, user_mark, cann, collector };

/// Turns host spans into the model's, for both forms of a profile.
class HostWriter {
 public:
  explicit HostWriter(RankEvents& events) : events_(events), threads_(events.threads, "Thread ") {}

  void add(HostLayer layer, NameId name, std::int64_t thread, Interval span);
  /// Call once, after the last span. Takes the steps from their marks unless the rank has steps already.
  void finish();

 private:
  struct Meaning {
    SpanKind kind = SpanKind::annotation;
    std::optional<std::int64_t> step;
  };

  static Meaning meaning_of(HostLayer layer, std::string_view name);

  RankEvents& events_;
  TrackNumbers threads_;
  std::unordered_map<std::uint64_t, Meaning> meanings_;
  std::vector<Step> marked_steps_;
};

}  // namespace laggard
