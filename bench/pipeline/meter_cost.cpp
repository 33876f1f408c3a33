// The cost of the C++ step timer and stage meters, beside that of reading the clock.
#include <benchmark/benchmark.h>

#include <chrono>

#include "laggard/pipeline.hpp"
#include "laggard/timer.hpp"

namespace {

void clock_read(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(std::chrono::steady_clock::now());
}

void timer_step_with_one_read(benchmark::State& state) {
  laggard::Timer timer;
  timer.start();
  while (state.KeepRunning()) {
    timer.before_reader();
    timer.after_reader();
    timer.step(32);
  }
}

void stage_task(benchmark::State& state) {
  laggard::Pipeline pipeline;
  laggard::Stage& stage = pipeline.add_stage("decode");
  while (state.KeepRunning()) const auto task = stage.task(4096);
}

void queue_put_and_get(benchmark::State& state) {
  laggard::Pipeline pipeline;
  laggard::StageQueue<int> queue(pipeline.add_stage("decode"));
  while (state.KeepRunning()) {
    queue.put(1);
    benchmark::DoNotOptimize(queue.get());
  }
}

}  // namespace

BENCHMARK(clock_read);
BENCHMARK(timer_step_with_one_read);
BENCHMARK(stage_task);
BENCHMARK(queue_put_and_get);
BENCHMARK_MAIN();
