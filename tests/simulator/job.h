#pragma once

#include <cstdint>
#include <vector>

#include "model/analysis.h"

namespace laggard::simulator {

/// Extra time planted in a job.
struct Fault {
  Cause cause = Cause::compute;
  /// Empty for all ranks, or for a random one each step if `rotating`.
  std::vector<int> ranks;
  bool rotating = false;
  /// Added to each step in which it holds, as a share of a rank's compute in a healthy step.
  double size = 0.3;
  int first_step = 0;
  int last_step = INT32_MAX;
  int every = 1;
  /// It grows from nothing at `first_step` to `size` at the end.
  bool growing = false;
};

/// A synchronous job. Ranks count tensor-parallel first, then data-parallel, then by pipeline stage.
struct Job {
  int tensor = 1;
  int data = 4;
  int pipeline = 1;
  int steps = 30;
  int ranks_a_host = 8;
  /// Compute runs on a device behind the host, and collectives are kernels.
  bool device = false;
  /// Whether collectives carry their group and sequence number.
  bool named = true;
  /// The standard deviation of each piece of work, as a share of it.
  double noise = 0.03;
  /// Hosts' clocks are off by up to this, and drift by up to 50 ppm.
  Nanos clock_skew = 200 * kMillisecond;
  std::vector<Fault> faults;
  std::uint64_t seed = 1;

  int ranks() const { return tensor * data * pipeline; }
};

struct Recording {
  /// On the hosts' own clocks.
  std::vector<RankEvents> ranks;
  /// The mean over ranks of the whole run's true length.
  double length = 0;
  /// The true clock of each rank, against rank 0's.
  std::vector<Clock> clocks;
};

/// Runs the job. It shares no code with the replay, and faults do not change the random numbers, so that
/// running it again without a fault gives that fault's true cost.
Recording simulate(const Job& job);

/// The share of the run that removing fault number `index` gives back.
double true_cost(const Job& job, std::size_t index);

/// Reduces and diagnoses a recording, as `analyze` would.
Analysis analyse(Recording recording);

}  // namespace laggard::simulator
