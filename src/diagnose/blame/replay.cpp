#include "diagnose/blame/replay.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "base/statistics.h"
#include "diagnose/thresholds.h"

namespace laggard {
namespace {

/// A block of host time that launches nothing for a millisecond or more.
bool is_stall(const Block& block, const DeviceBlock* device) {
  return device != nullptr && device->work == 0 && block.work[Cause::host] >= kMillisecond;
}

/// The host time in stalls, from a block to the end of its step.
float stalls_in_step(const Program& program, std::size_t block) {
  float stalls = 0;
  for (bool last = false; !last && block < program.device.size(); last = program.blocks[block++].ends_step) {
    if (is_stall(program.blocks[block], &program.device[block]))
      stalls += program.blocks[block].work[Cause::host];
  }
  return stalls;
}

/// The compute between one launch of a collective and the next, from a block to the end of its step. Ranks of
/// one role have these parts in common, though not their blocks.
std::vector<float> compute_by_part(const Program& program, std::size_t block) {
  std::vector<float> parts(1);
  for (bool last = false; !last; last = program.blocks[block++].ends_step) {
    parts.back() +=
        program.device.empty() ? program.blocks[block].work[Cause::compute] : program.device[block].work;
    if (program.blocks[block].then == Block::Then::launch) parts.push_back(0);
  }
  return parts;
}

/// The share of each part to remove, so that `removed` goes where `own` exceeds `peer`; empty if it cannot.
std::vector<float> locate_excess(std::vector<float> own, const std::vector<float>& peer, float removed) {
  if (own.size() != peer.size()) return {};
  float excess = 0;
  for (std::size_t i = 0; i < own.size(); ++i) excess += std::max(0.0F, own[i] - peer[i]);
  if (2 * excess < removed) return {};
  for (std::size_t i = 0; i < own.size(); ++i)
    own[i] = own[i] > peer[i] ? (own[i] - peer[i]) / own[i] * removed / excess : 0;
  return own;
}

}  // namespace

class Replay::Run {
  static constexpr std::uint32_t kNoCollective = UINT32_MAX;
  static constexpr std::size_t kRowsAhead = 3;

  /// What is known of one rank's part in a collective during a run.
  enum class PartState : std::uint8_t { unissued, queued, needs_peers, independent };

  struct QueuedLaunch {
    std::uint32_t collective = 0;
    std::uint32_t after = kNoCollective;
    double ready = 0;
    double delay = 0;
    float transfer_scale = 1;
  };

  struct Lane {
    int key = 0;
    std::uint32_t last = kNoCollective;
    std::vector<QueuedLaunch> queue;
    std::size_t head = 0;
  };

  struct RankState {
    double host = 0;
    double device = 0;
    double step_start = 0;
    std::size_t block = 0;
    /// The block's work is done, and it waits.
    bool worked = false;
    bool runnable = false;
    std::uint32_t awaited = kNoCollective;
    std::uint32_t step = 0;
    std::size_t column = 0;
    /// By cause, the share of this step's time that remains.
    std::array<float, 5> scale = {};
    /// Replaces the host's scale in stalls.
    float stall_scale = 1;
    /// What to take off the compute's scale in each part of the step, and the current part.
    std::vector<float> located;
    std::size_t part = 0;
    std::vector<PartState> states;
    /// For each collective that needs its peers, the transfer; for an independent one, the end.
    std::vector<double> times;
    std::vector<Lane> lanes;
  };

 public:
  Run(const Replay& replay, std::span<const Fix* const> fixes)
      : replay_(replay),
        table_(replay.table_),
        matching_(table_.analysis().matching),
        fixes_(fixes),
        origin_(table_.span(0, 0).start),
        ranks_(table_.rows()),
        missing_(matching_.matches.size()),
        ready_(matching_.matches.size(), -INFINITY),
        lengths_(table_.columns()) {
    for (std::size_t i = 0; i < missing_.size(); ++i) missing_[i] = replay.gatherings_[i].members;
    for (std::size_t row = 0; row < ranks_.size(); ++row) start(row);
  }

  std::vector<double> finish() {
    do {
      while (!runnable_.empty()) {
        const std::size_t row = runnable_.front();
        runnable_.pop_front();
        if (runnable_.size() > kRowsAhead) prefetch(runnable_[kRowsAhead]);
        advance(row);
      }
    } while (break_deadlock());
    return std::move(lengths_);
  }

 private:
  double aligned(std::size_t row, Nanos time) const {
    return static_cast<double>(table_.diagnosis(row).clock.align(time) - origin_);
  }
  std::uint32_t match_of(std::size_t row, std::uint32_t collective) const {
    return matching_.match_of[table_.rank_index(row)][collective];
  }

  /// Thousands of ranks take short turns, so each finds its data gone from the cache.
  void prefetch(std::size_t row) const {
    const RankState& state = ranks_[row];
    const RankSummary& rank = table_.rank(row);
    const auto fetch = [](const auto& items, std::size_t index) {
      if (index < items.size()) __builtin_prefetch(&items[index]);
    };
    for (const std::size_t ahead : {0, 2, 4}) fetch(rank.program.blocks, state.block + ahead);
    fetch(rank.program.device, state.block);
    const std::size_t next = std::size_t{state.awaited} + 1;
    for (const std::size_t ahead : {0, 1}) fetch(rank.collectives, next + ahead);
    fetch(matching_.match_of[table_.rank_index(row)], next);
    fetch(state.states, next);
    fetch(state.times, next);
    fetch(rank.collective_kinds, 0);
    fetch(state.lanes, 0);
    if (state.column + 1 < table_.columns()) table_.prefetch(row, state.column + 1, state.step + 1);
  }

  void start(std::size_t row) {
    const RankSummary& rank = table_.rank(row);
    RankState& state = ranks_[row];
    state.step = table_.step_index(row, 0);
    state.block = replay_.blocks_[row].first;
    state.host = static_cast<double>(table_.span(row, 0).start - origin_);
    state.device = state.host;
    if (rank.device) {
      const Nanos backlog =
          state.step == 0 ? rank.program.device_start : rank.device->steps[state.step - 1].span.end;
      if (backlog > 0) state.device = std::max(state.host, aligned(row, backlog));
    }
    state.step_start = state.device;
    state.times.resize(rank.collectives.size());
    state.states.resize(rank.collectives.size(), PartState::unissued);
    set_scales(row, state.block);
    wake(row);
  }

  bool in_table(std::size_t row) const {
    const RankState& state = ranks_[row];
    return state.column < table_.columns() && table_.step_index(row, state.column) == state.step;
  }

  std::size_t first_block(std::size_t row, std::size_t column) {
    const auto [firsts, added] = first_blocks_.try_emplace(row, 1, 0);
    const std::vector<Block>& blocks = table_.rank(row).program.blocks;
    for (std::size_t block = 0; added && block < blocks.size(); ++block) {
      if (blocks[block].ends_step) firsts->second.push_back(block + 1);
    }
    return firsts->second[table_.step_index(row, column)];
  }

  /// `block` is the step's first.
  void set_scales(std::size_t row, std::size_t block) {
    RankState& state = ranks_[row];
    state.scale.fill(1);
    state.stall_scale = 1;
    state.located.clear();
    state.part = 0;
    if (!in_table(row)) return;
    const auto reduce = [](float& scale, float removed, float whole) {
      scale = std::max(0.0F, scale - removed / std::max(1.0F, whole));
    };
    for (const Fix* fix : fixes_) {
      float removed = fix->removed(row, state.column);
      if (removed <= 0) continue;
      if (const auto peer = fix->peer && state.located.empty() ? fix->peer(row) : std::nullopt) {
        const std::vector<float> theirs =
            compute_by_part(table_.rank(*peer).program, first_block(*peer, state.column));
        state.located = locate_excess(compute_by_part(table_.rank(row).program, block), theirs, removed);
        if (!state.located.empty()) continue;
      }
      float spent = table_.spent(fix->cause, row, state.column);
      if (const float stalls =
              fix->cause == Cause::host ? stalls_in_step(table_.rank(row).program, block) : 0;
          stalls > 0) {
        const float from_stalls = fix->ordinary ? std::max(0.0F, removed - (spent - stalls))
                                                : std::clamp(stalls - replay_.usual_stalls_, 0.0F, removed);
        reduce(state.stall_scale, from_stalls, stalls);
        removed -= from_stalls;
        spent -= stalls;
      }
      reduce(state.scale[static_cast<std::size_t>(fix->cause)], removed, spent);
    }
  }

  void wake(std::size_t row) {
    if (!std::exchange(ranks_[row].runnable, true)) runnable_.push_back(row);
  }

  /// NaN while it is unknown.
  double end_of(std::size_t row, std::uint32_t collective) const {
    const RankState& state = ranks_[row];
    switch (state.states[collective]) {
      case PartState::unissued:
        return -INFINITY;
      case PartState::queued:
        return NAN;
      case PartState::independent:
        return state.times[collective];
      default:
        const std::uint32_t match = match_of(row, collective);
        return missing_[match] > 0 ? NAN : ready_[match] + state.times[collective];
    }
  }

  void arrive(std::size_t row, const QueuedLaunch& launch, double time) {
    const RankSummary& rank = table_.rank(row);
    const CollectiveSummary& collective = rank.collectives[launch.collective];
    RankState& state = ranks_[row];
    state.states[launch.collective] = PartState::independent;
    state.times[launch.collective] = time + static_cast<double>(collective.end - collective.start);
    const std::uint32_t match = match_of(row, launch.collective);
    if (match == kUnmatched || missing_[match] == 0) return;

    const Nanos transfer =
        table_.diagnosis(row).clock.align(collective.end) - replay_.gatherings_[match].last_arrival;
    // A buffered send, or the root of a broadcast, may finish before the others come.
    const Operation operation = rank.kind_of(collective).operation;
    if (transfer >= 0 || synchronises(operation) || operation == Operation::receive) {
      state.states[launch.collective] = PartState::needs_peers;
      state.times[launch.collective] = static_cast<double>(std::max<Nanos>(0, transfer)) *
                                       (matching_.matches[match].whole() ? launch.transfer_scale : 1);
    }
    ready_[match] = std::max(ready_[match], time);
    if (--missing_[match] == 0) wake_members(match);
  }

  void wake_members(std::uint32_t match) {
    for (const Member member : matching_.members_of(matching_.matches[match])) {
      if (const int row = replay_.row_of_[member.rank]; row >= 0) wake(row);
    }
  }

  void drain(std::size_t row, Lane& lane) {
    for (; lane.head < lane.queue.size(); ++lane.head) {
      const QueuedLaunch& launch = lane.queue[lane.head];
      const double previous = end_of(row, launch.after);
      if (std::isnan(previous)) return;
      arrive(row, launch, std::max(launch.ready, previous) + launch.delay);
    }
    lane.queue.clear();
    lane.head = 0;
  }

  void launch(std::size_t row, const Block& block, const DeviceBlock* device) {
    const RankSummary& rank = table_.rank(row);
    const CollectiveSummary& collective = rank.collectives[block.collective];
    const CollectiveKind& kind = rank.kind_of(collective);
    RankState& state = ranks_[row];
    const int key = kind.lane * 2 + (kind.on_device ? 1 : 0);
    auto lane = std::ranges::find(state.lanes, key, &Lane::key);
    if (lane == state.lanes.end()) lane = state.lanes.insert(lane, {.key = key});

    const QueuedLaunch queued{.collective = block.collective,
                              .after = std::exchange(lane->last, block.collective),
                              .ready = block.follows_device ? std::max(state.host, state.device) : state.host,
                              .delay = kind.on_device && device != nullptr ? device->slack
                                       : block.follows_lane                ? 0
                                                                           : collective.queued,
                              .transfer_scale = state.scale[static_cast<std::size_t>(Cause::communication)]};
    if (!block.follows_lane || queued.after == kNoCollective)
      return arrive(row, queued, queued.ready + queued.delay);
    state.states[block.collective] = PartState::queued;
    lane->queue.push_back(queued);
    drain(row, *lane);
  }

  static void work(RankState& state, const Block& block, const DeviceBlock* device) {
    std::array<float, 5> scale = state.scale;
    float& speed = scale[static_cast<std::size_t>(Cause::compute)];
    if (!state.located.empty()) speed = std::max(0.0F, speed - state.located[state.part]);
    if (is_stall(block, device)) scale[static_cast<std::size_t>(Cause::host)] = state.stall_scale;
    state.part += block.then == Block::Then::launch ? 1 : 0;

    double recorded = 0;
    double scaled = 0;
    for (std::size_t cause = 0; cause < block.work.time.size(); ++cause) {
      recorded += block.work.time[cause];
      scaled += block.work.time[cause] * scale[cause];
    }
    if (device != nullptr && device->work > 0) {
      const double lead = device->host_lead * (recorded > 0 ? scaled / recorded : 1) +
                          (device->lead - device->host_lead) * speed;
      state.device = std::max(std::max(state.device, state.host) + device->work * speed, state.host + lead);
    }
    state.host += scaled;
  }

  /// False if the collective has not ended yet.
  bool await(std::size_t row, std::uint32_t collective, double& clock) {
    const double end = end_of(row, collective);
    ranks_[row].awaited = std::isnan(end) ? collective : kNoCollective;
    if (!std::isnan(end)) clock = std::max(clock, end);
    return !std::isnan(end);
  }

  /// False if the rank has to wait.
  bool meet(std::size_t row, const Block& block, const DeviceBlock* device) {
    RankState& state = ranks_[row];
    switch (block.then) {
      case Block::Then::launch:
        launch(row, block, device);
        return true;
      case Block::Then::host_waits:
        return await(row, block.collective, state.host);
      case Block::Then::device_waits:
        return await(row, block.collective, state.device);
      case Block::Then::synchronise:
        state.host = std::max(
            state.host, state.device - device->slack * state.scale[static_cast<std::size_t>(Cause::compute)]);
        return true;
      default:
        return true;
    }
  }

  /// The run is over only when the device's last collectives are.
  bool await_streams(std::size_t row) {
    RankState& state = ranks_[row];
    return std::ranges::all_of(state.lanes, [&](const Lane& lane) {
      return lane.key % 2 == 0 || await(row, lane.last, state.device);
    });
  }

  void end_step(std::size_t row) {
    RankState& state = ranks_[row];
    const double end = std::max(state.host, state.device);
    if (in_table(row)) {
      double& length = lengths_[state.column++];
      const double own = end - state.step_start;
      length = table_.matched() ? length + own / static_cast<double>(table_.rows()) : std::max(length, own);
    }
    state.step_start = end;
    ++state.step;
    set_scales(row, state.block + 1);
  }

  void advance(std::size_t row) {
    RankState& state = ranks_[row];
    state.runnable = false;
    for (Lane& lane : state.lanes) drain(row, lane);
    const Program& program = table_.rank(row).program;
    for (const std::size_t end = replay_.blocks_[row].second; state.block < end; ++state.block) {
      const Block& block = program.blocks[state.block];
      const DeviceBlock* device = program.device.empty() ? nullptr : &program.device[state.block];
      if (!std::exchange(state.worked, true)) work(state, block, device);
      if (!meet(row, block, device) || (state.block + 1 == end && !await_streams(row))) return;
      state.worked = false;
      if (block.ends_step) end_step(row);
    }
  }

  /// A wrong match or an inferred wait can close a circle. The collective that really ended first goes on
  /// with the members that it has. False when every rank has finished.
  bool break_deadlock() {
    std::uint32_t earliest = kUnmatched;
    const auto consider = [&](std::size_t row, std::uint32_t collective) {
      if (collective == kNoCollective || ranks_[row].states[collective] != PartState::needs_peers) return;
      const std::uint32_t match = match_of(row, collective);
      if (missing_[match] > 0 && (earliest == kUnmatched || replay_.gatherings_[match].last_arrival <
                                                                replay_.gatherings_[earliest].last_arrival))
        earliest = match;
    };
    for (std::size_t row = 0; row < ranks_.size(); ++row) {
      consider(row, ranks_[row].awaited);
      for (const Lane& lane : ranks_[row].lanes)
        consider(row, lane.queue.empty() ? kNoCollective : lane.queue[lane.head].after);
    }
    if (earliest == kUnmatched) return false;
    missing_[earliest] = 0;
    wake_members(earliest);
    return true;
  }

  const Replay& replay_;
  const StepTable& table_;
  const Matching& matching_;
  std::span<const Fix* const> fixes_;
  Nanos origin_;
  std::vector<RankState> ranks_;
  std::deque<std::size_t> runnable_;
  /// For each match, the members yet to arrive and the latest arrival so far.
  std::vector<std::uint32_t> missing_;
  std::vector<double> ready_;
  std::vector<double> lengths_;
  /// For the rows that serve as peers, where each step begins.
  std::map<std::size_t, std::vector<std::size_t>> first_blocks_;
};

Replay::Replay(const StepTable& table)
    : table_(table),
      gatherings_(table.analysis().matching.matches.size()),
      row_of_(table.analysis().ranks.size(), -1) {
  std::vector<double> stalls;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    row_of_[table.rank_index(row)] = static_cast<int>(row);
    const RankSummary& rank = table.rank(row);
    const std::vector<Block>& blocks = rank.program.blocks;
    auto& [first, end] = blocks_.emplace_back();
    for (std::uint32_t step = 0; step < table.step_index(row, 0); ++first)
      step += blocks[first].ends_step ? 1 : 0;
    end = first;
    for (std::uint32_t step = table.step_index(row, 0); step <= table.step_index(row, table.columns() - 1);
         ++end) {
      const Block& block = blocks[end];
      if (rank.device && (end == first || blocks[end - 1].ends_step))
        stalls.push_back(stalls_in_step(rank.program, end));
      step += block.ends_step ? 1 : 0;
      if (block.then != Block::Then::launch) continue;
      const std::uint32_t match = table.analysis().matching.match_of[table.rank_index(row)][block.collective];
      if (match == kUnmatched) continue;
      Gathering& gathering = gatherings_[match];
      ++gathering.members;
      gathering.last_arrival = std::max(
          gathering.last_arrival, table.diagnosis(row).clock.align(rank.collectives[block.collective].start));
    }
  }
  if (!stalls.empty())
    usual_stalls_ = static_cast<float>(quantile(std::move(stalls), threshold::kGoodStepShare));
}

std::vector<double> Replay::run(std::span<const Fix* const> fixes) const {
  return Run(*this, fixes).finish();
}

}  // namespace laggard
