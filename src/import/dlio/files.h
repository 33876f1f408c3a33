#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/interval.h"

// The files of a DLIO output folder, old and current. Each parser throws Error. DLIO writes local times with
// no zone: here they count as if they were UTC.

namespace laggard {

/// .hydra/config.yaml. What it does not set is empty.
struct DlioConfig {
  std::optional<std::string> model;
  std::optional<double> record_bytes;
  std::optional<std::int64_t> batch_size;
  std::optional<std::int64_t> eval_batch_size;
  std::optional<std::int64_t> epochs;
  std::optional<bool> evaluation;
};
DlioConfig parse_dlio_config(std::string_view yaml);

/// An epoch, or one of its phases.
struct DlioStretch {
  enum class Kind : std::uint8_t { epoch, block, eval, checkpoint, other };

  /// "1", "block1", "eval", "save_ckpt1".
  std::string key;
  Kind kind = Kind::epoch;
  std::optional<Nanos> start;
  std::optional<Nanos> end;
  /// In seconds, as written.
  std::string duration;
  /// Of a checkpoint, in GiB a second.
  std::optional<double> throughput;
  /// Of an epoch, in the file's order.
  std::vector<DlioStretch> phases;

  std::optional<Interval> span() const {
    return start && end && *start <= *end ? std::optional(Interval{*start, *end}) : std::nullopt;
  }
};
/// per_epoch_stats.json, as epochs by number.
using DlioEpochs = std::map<int, DlioStretch>;
DlioEpochs parse_dlio_epochs(std::string_view json);

/// Seconds for each step of a phase. `process` includes `load`, but not the barrier after the step.
struct DlioStepTimes {
  std::vector<double> load;
  std::vector<double> process;
};

/// <rank>_output.json.
struct DlioRank {
  int rank = 0;
  std::string host;
  /// By epoch and phase.
  std::map<std::pair<int, std::string>, DlioStepTimes> phases;

  /// Empty lists if the rank has no such phase.
  const DlioStepTimes& times(int epoch, const std::string& phase) const;
};
DlioRank parse_dlio_rank(std::string_view json);

/// summary.json.
struct DlioSummary {
  std::optional<int> ranks;
  std::optional<int> hosts;
  std::string host;
  std::optional<Nanos> start;
  /// For each epoch, summed over ranks.
  std::vector<double> samples_per_second;
};
DlioSummary parse_dlio_summary(std::string_view json);

}  // namespace laggard
