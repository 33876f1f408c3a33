#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "diagnose/blame/step_table.h"

namespace laggard {

/// A change to the job: how many nanoseconds of one cause each rank no longer spends in each step.
struct Fix {
  Cause cause = Cause::compute;
  std::function<float(std::size_t row, std::size_t column)> removed;
  /// With a device, it matters where in the step host time goes. A fix for an excess takes unusual stalls
  /// first; one for the ordinary host time takes them last.
  bool ordinary = false;
  /// For compute, a normal peer of each row, if known. The time then goes from those parts of the step in
  /// which the row is slower than that peer.
  std::function<std::optional<std::size_t>(std::size_t row)> peer = {};
};

/// Runs the ranks' programs against each other: a collective ends when its last member has arrived and its
/// recorded transfer has passed, and nothing else is kept of the recorded times. Ranks that no collective
/// ties together meet at the end of each step.
class Replay {
 public:
  explicit Replay(const StepTable& table);

  /// The length of each of the table's steps with these fixes, as a mean over the ranks.
  std::vector<double> run(std::span<const Fix* const> fixes) const;

 private:
  class Run;

  /// Of the members that the replay includes: their number, and when the last really arrived.
  struct Gathering {
    std::uint32_t members = 0;
    Nanos last_arrival = kUnknownTime;
  };

  const StepTable& table_;
  /// Each row's blocks from its first step in the table to its last.
  std::vector<std::pair<std::size_t, std::size_t>> blocks_;
  std::vector<Gathering> gatherings_;
  /// The host time in stalls that even the best steps have.
  float usual_stalls_ = 0;
  /// For each index into Capture::ranks, its row or -1.
  std::vector<int> row_of_;
};

}  // namespace laggard
