// A step timer for any training loop. docs/step-timer.md is its manual.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace laggard {

class Timer;

/// One row of the summary. Percentiles are within 1% of a measured value.
struct TimerRow {
  double avg = 0;
  double max = 0;
  double min = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
};

/// The steps after the warm-up. Costs are seconds a step. What was not measured is empty.
struct TimerSummary {
  std::int64_t steps = 0;
  std::optional<TimerRow> reader_cost;
  std::optional<TimerRow> batch_cost;
  /// `avg` is all samples over all their time.
  std::optional<TimerRow> ips;
  std::optional<double> reader_ratio_percent;
  /// "images/s"
  std::string ips_unit;
};

/// The Perf Summary table; empty if no step was measured.
std::string perf_summary(const TimerSummary& summary);

struct TimedStep {
  /// From 1, warm-up included.
  std::int64_t number = 0;
  double reader_cost = 0;
  /// Includes `reader_cost`.
  double batch_cost = 0;
  std::optional<double> samples;
};

/// Override what you need. Hooks run in the order they were added, and are silent while the timer is paused.
class TimerHook {
 public:
  virtual ~TimerHook() = default;
  virtual void begin(Timer&) {}
  virtual void before_reader(Timer&) {}
  virtual void after_reader(Timer&) {}
  virtual void after_step(Timer&, const TimedStep&) {}
  virtual void end(Timer&) {}
};

struct TimerOptions {
  /// Steps that the summary leaves out.
  std::int64_t warmup = 10;
  /// What step() counts.
  std::string unit = "samples";
  /// Seconds since any moment; the steady clock if empty.
  std::function<double()> clock = {};
};

template <typename Range>
class TimedRange;

/// For one thread at a time. Calls that measure do nothing before start() and after stop().
class Timer {
 public:
  /// Tells datasets apart: any number that stays the same for one dataset.
  using Dataset = std::uint64_t;

  /// Throws std::invalid_argument if the warm-up is negative.
  explicit Timer(TimerOptions options = {});
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  void add_hook(std::shared_ptr<TimerHook> hook);

  /// Starts afresh. A timer that this thread started earlier stands still until this one stops.
  void start();
  void before_reader(Dataset dataset = 0);
  /// `exhausted` says that the dataset had no more batches.
  void after_reader(bool exhausted = false);
  /// Ends a step, and returns it unless the timer is paused. Throws std::invalid_argument if `samples` is
  /// negative or not finite.
  std::optional<TimedStep> step(std::optional<double> samples = {});
  /// Stops, and prints the Perf Summary to standard output, or to `out`.
  void stop();
  void stop(std::ostream& out);
  /// Stops without printing.
  void finish();

  /// Leaves out the time, reads and steps up to the matching resume().
  void pause();
  void resume();
  /// Pauses for a scope.
  class Pause {
   public:
    explicit Pause(Timer& timer) : timer_(timer) { timer_.pause(); }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { timer_.resume(); }

   private:
    Timer& timer_;
  };

  bool running() const;
  /// Running, and not paused by pause().
  bool measuring() const;
  /// The means since the last call, warm-up included: " reader_cost: 0.12500 s batch_cost: 0.50000 s ips:
  /// 64.000 images/s". The summary takes on the unit; with none it is that of the options.
  std::string step_info(std::string_view unit = {});
  TimerSummary summary() const;

  /// `for (auto& batch : timer.wrap(loader))` times each read. The range's address tells it from others.
  template <typename Range>
  TimedRange<Range> wrap(Range&& range) {
    const auto address = reinterpret_cast<std::uintptr_t>(std::addressof(range));
    return wrap(std::forward<Range>(range), address);
  }
  template <typename Range>
  TimedRange<Range> wrap(Range&& range, Dataset dataset) {
    return TimedRange<Range>(*this, std::forward<Range>(range), dataset);
  }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A single-pass view of a range. A read covers the step to the next item and its dereference, since loaders
/// do their work in either.
template <typename Range>
class TimedRange {
  using Position = decltype(std::ranges::begin(std::declval<Range&>()));
  using Item = std::iter_reference_t<Position>;
  static constexpr bool kByAddress = std::is_lvalue_reference_v<Item>;

 public:
  class Iterator {
   public:
    using value_type = std::remove_cvref_t<Item>;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(TimedRange& range) : range_(&range) {}
    auto& operator*() const { return *range_->item_; }
    Iterator& operator++() {
      range_->read([](Range&, std::optional<Position>& position) { ++*position; });
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return !range_->item_; }

   private:
    TimedRange* range_;
  };

  TimedRange(Timer& timer, Range&& range, Timer::Dataset dataset)
      : timer_(&timer), range_(std::forward<Range>(range)), dataset_(dataset) {}

  Iterator begin() {
    read(
        [](Range& range, std::optional<Position>& position) { position.emplace(std::ranges::begin(range)); });
    return Iterator(*this);
  }
  std::default_sentinel_t end() const { return {}; }

 private:
  template <typename Advance>
  void read(Advance advance) {
    item_ = decltype(item_)();
    timer_->before_reader(dataset_);
    try {
      advance(range_, position_);
      if (*position_ != std::ranges::end(range_)) take();
    } catch (...) {
      timer_->after_reader();
      throw;
    }
    timer_->after_reader(!item_);
  }

  void take() {
    if constexpr (kByAddress) {
      item_ = std::addressof(**position_);
    } else {
      item_.emplace(**position_);
    }
  }

  Timer* timer_;
  Range range_;
  Timer::Dataset dataset_;
  std::optional<Position> position_;
  std::conditional_t<kByAddress, std::remove_reference_t<Item>*, std::optional<std::remove_cvref_t<Item>>>
      item_{};
};

}  // namespace laggard
