#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/kineto/collectives.h"
#include "import/kineto/event.h"
#include "model/events.h"

namespace laggard::kineto {

/// Numbers threads or streams in order of appearance.
class Lanes {
 public:
  explicit Lanes(std::vector<std::string>& names) : names_(names), ids_(names.size()) {}

  /// `owner` is the device of a stream, and empty for a thread.
  std::uint16_t index_of(std::string_view owner, std::string_view id);
  /// The system's number for each lane.
  const std::vector<std::int64_t>& ids() const { return ids_; }

 private:
  struct Recent {
    std::string owner;
    std::string id;
    std::uint16_t index = 0;
  };

  std::uint16_t look_up(std::string_view owner, std::string_view id);

  std::vector<std::string>& names_;
  std::vector<std::int64_t> ids_;
  std::map<std::string, std::uint16_t> known_;
  /// The lanes that were looked up last.
  std::vector<Recent> recent_;
};

/// Adds the events of one file to a rank, which may hold earlier files' already.
class Trace final : public EventHandler {
 public:
  explicit Trace(RankEvents& events);

  void event(std::span<const RawMember> members) override;
  bool needs_flows() const override { return false; }
  void metadata(std::string_view key, std::string_view json) override;
  /// Links launches, joins collectives and puts times on the wall clock: any of these may need the file's
  /// end.
  void finish(std::vector<std::string>& warnings);

 private:
  /// The meaning of a name, which is worked out once.
  struct Meaning {
    Category category = Category::absent;
    SpanKind kind = SpanKind::annotation;
    bool communication = false;
  };

  struct Launch {
    std::int64_t correlation = 0;
    Nanos start = 0;
  };

  NameId intern(const Event& event);
  Meaning meaning_of(NameId name, Category category);
  void add_host_event(const Event& event, Interval span);
  /// Returns whether the event is also a span of the thread that it is on.
  bool add_collective_part(const Event& event, Interval span, std::uint16_t thread);
  void add_device_event(const Event& event, Interval span);
  Collective collective_of(const Event& event, Interval span);
  void link_launches();
  void shift_to_wall_clock();
  void note_unread_device(std::vector<std::string>& warnings);

  RankEvents& events_;
  /// Where this file's entries begin.
  std::size_t first_step_, first_span_, first_device_event_, first_collective_;
  EventParser parser_;
  Event blank_;
  Lanes threads_;
  Lanes streams_;
  std::vector<Meaning> meanings_;
  std::vector<Launch> launches_;
  /// One for each of this file's device events.
  std::vector<std::int64_t> correlations_;
  CollectiveParts collectives_;
  Nanos base_time_ = 0;
  Nanos latest_ = 0;
  std::int64_t without_time_ = 0;
  std::string foreign_category_;
};

}  // namespace laggard::kineto
