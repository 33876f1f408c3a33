// Measures the stages of a data pipeline. docs/pipelines.md is its manual.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace laggard {

/// One stage over one interval. Times are seconds. What was not measured is empty.
struct StageStats {
  std::string stage;
  int position = 0;
  int concurrency = 0;
  /// The length of the interval.
  double seconds = 0;
  /// Finished tasks, failures included.
  std::int64_t tasks = 0;
  std::int64_t failures = 0;
  /// Over the tasks that succeeded.
  std::optional<double> task_seconds;
  std::optional<double> task_p90_seconds;
  std::optional<double> task_p99_seconds;
  std::optional<double> item_size;
  /// Pearson's r between item size and task time.
  std::optional<double> size_correlation;
  /// Items taken from the output queue or, with no queue, tasks that succeeded.
  std::optional<double> items_per_second;
  /// The share of the interval in which the output queue was not empty.
  std::optional<double> readiness;
  /// The time blocked in the interval, calls that still block included, over the calls that succeeded (or 1).
  std::optional<double> put_wait_seconds;
  std::optional<double> get_wait_seconds;
};

/// One line for a log.
std::string to_string(const StageStats& stats);

/// A step of a pipeline, with the queue at its exit. Any thread may call any function.
class Stage {
 public:
  /// Times a scope. It counts as failed after fail(), or if an exception leaves the scope.
  class Task {
   public:
    explicit Task(Stage& stage, std::optional<double> size = {}) : stage_(stage), size_(size) {}
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task() {
      stage_.record_task(stage_.now() - start_, size_, failed_ || std::uncaught_exceptions() > unwinding_);
    }

    void set_size(double size) { size_ = size; }
    void fail() { failed_ = true; }

   private:
    Stage& stage_;
    std::optional<double> size_;
    double start_ = stage_.now();
    int unwinding_ = std::uncaught_exceptions();
    bool failed_ = false;
  };

  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  [[nodiscard]] Task task(std::optional<double> size = {}) { return Task(*this, size); }
  void record_task(double seconds, std::optional<double> size = {}, bool failed = false);
  /// The pipeline's clock.
  double now() const;

  // StageQueue makes the following calls; make them to measure a queue of your own.
  /// Call once at the start and after each change, under the queue's lock. `taken` items left by this change.
  void queue_changed(bool has_items, std::int64_t taken = 0);
  void begin_put();
  void end_put(bool succeeded = true);
  void begin_get();
  void end_get(bool succeeded = true);
  /// No more items will come, so an empty queue is no longer a stall.
  void end_of_input();

 private:
  friend class Pipeline;
  struct Meter;

  Stage(StageStats identity, std::function<double()> clock);
  void set_position(int position);
  /// Ends the interval. Empty once the stage has ended and all of it is reported.
  std::optional<StageStats> lap();

  std::unique_ptr<Meter> meter_;
};

struct PipelineOptions {
  /// Tells a process's pipelines apart.
  std::string name = {};
  /// Seconds between reports, which a thread makes so that a stalled pipeline reports too. With 0 there is no
  /// thread, and you call report().
  double interval = 10;
  /// Gets each report, on the thread that makes it.
  std::function<void(const std::vector<StageStats>&)> on_report = {};
  /// Seconds since any moment; the steady clock if empty.
  std::function<double()> clock = {};
};

/// The stages of one data pipeline. It must outlive them and their queues, and reports once more at its end.
class Pipeline {
 public:
  /// Throws std::invalid_argument if the interval is negative or not finite.
  explicit Pipeline(PipelineOptions options = {});
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  /// Add stages in their order, or give positions: the last feeds training. `concurrency` is 0 if unknown.
  Stage& add_stage(std::string name, int concurrency = 0, std::optional<int> position = {});
  /// Ends the interval, and writes it to the recording if there is one. A forked child reports nothing.
  std::vector<StageStats> report();
  /// Reports once more, and never again.
  std::vector<StageStats> close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A bounded queue at the exit of a stage, for any number of threads on both sides.
template <typename T>
class StageQueue {
 public:
  /// With a capacity of 1 the queue is empty after every get, so its readiness never reaches 1.
  explicit StageQueue(Stage& stage, std::size_t capacity = 2) : stage_(stage), capacity_(capacity) {
    if (capacity == 0) throw std::invalid_argument("a StageQueue needs a capacity of at least 1");
    stage_.queue_changed(false);
  }

  /// Blocks while the queue is full. False, and the item is dropped, if it is closed.
  bool put(T item) {
    Call<&Stage::begin_put, &Stage::end_put> call{stage_};
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return closed_ || items_.size() < capacity_; });
    if (closed_) return false;
    items_.push_back(std::move(item));
    stage_.queue_changed(true);
    has_items_.notify_one();
    call.succeeded = true;
    return true;
  }

  /// Blocks while the queue is empty. Returns nothing once it is closed and drained.
  std::optional<T> get() {
    Call<&Stage::begin_get, &Stage::end_get> call{stage_};
    std::unique_lock lock(mutex_);
    has_items_.wait(lock, [&] { return closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    std::optional<T> item(std::in_place, std::move(items_.front()));
    items_.pop_front();
    stage_.queue_changed(!items_.empty(), 1);
    has_room_.notify_one();
    call.succeeded = true;
    return item;
  }

  /// Wakes every blocked call. Items that are in the queue can still be taken.
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    stage_.end_of_input();
    has_items_.notify_all();
    has_room_.notify_all();
  }

  std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return items_.size();
  }

 private:
  template <void (Stage::*Begin)(), void (Stage::*End)(bool)>
  struct Call {
    explicit Call(Stage& measured) : stage(measured) { (stage.*Begin)(); }
    ~Call() { (stage.*End)(succeeded); }

    Stage& stage;
    bool succeeded = false;
  };

  Stage& stage_;
  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable has_items_;
  std::condition_variable has_room_;
  std::deque<T> items_;
  bool closed_ = false;
};

}  // namespace laggard
