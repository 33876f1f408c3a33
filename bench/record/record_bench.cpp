// The cost of a span in C++ beside its floor, two readings of the clock; and the importer's speed.

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <laggard/recorder.hpp>

#include "import/recording/ending.h"
#include "import/recording/timeline.h"

namespace {

const std::filesystem::path& bench_folder() {
  static const auto folder =
      std::filesystem::temp_directory_path() / ("laggard-bench-" + std::to_string(getpid()));
  return folder;
}

/// The argument chooses the buffered writer of network file systems.
void start_recording(const benchmark::State& state) {
  setenv("LAGGARD_BUFFERED", state.range(0) != 0 ? "1" : "0", 1);
  laggard_open(bench_folder().c_str());
}

void stop_recording(const benchmark::State& /*state*/) {
  laggard_close(nullptr);
  std::filesystem::remove_all(bench_folder());
}

void two_clock_readings(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    const auto start = laggard_now();
    benchmark::DoNotOptimize(laggard_now() - start);
  }
}

void span(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    LAGGARD_SPAN("work");
  }
}

void span_named_each_time(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) const laggard::Span span("decode image");
}

void record_steps(int count) {
  const int32_t ranks[] = {0, 1};
  const laggard_ticket group = laggard_group("0", "", ranks, 2);
  for (int step = 0; step < count; ++step) {
    for (const char* phase : {"loader wait", "forward", "backward", "optimizer"})
      const laggard::Span span(phase);
    laggard_collective_end(
        laggard_collective_begin(group, LAGGARD_ALL_REDUCE, step, 1 << 20, -1, LAGGARD_BLOCKING));
    laggard_update(1, 32);
  }
}

void import_1000_steps(benchmark::State& state) {
  using namespace laggard;
  record_steps(1000);
  laggard_close(nullptr);
  for ([[maybe_unused]] auto _ : state) {
    recording::Process process = recording::read_process(*open_file(bench_folder() / "rank0.000.laggard"));
    process.events.info.ending = derive_ending(process, {});
    benchmark::DoNotOptimize(as_rank(std::move(process)));
  }
}

// A fixed count, few enough that the buffered writer drops none: a dropped span is a cheap one.
constexpr int kSpans = 200'000;

void recorded(benchmark::internal::Benchmark* run) {
  run->ArgName("buffered")->Setup(start_recording)->Teardown(stop_recording);
  run->Iterations(kSpans)->Repetitions(15)->DisplayAggregatesOnly();
}

BENCHMARK(two_clock_readings)->Iterations(kSpans)->Repetitions(15)->DisplayAggregatesOnly();
BENCHMARK(span)->Name("span_when_off");
BENCHMARK(span)->Apply(recorded)->Arg(0)->Arg(1);
BENCHMARK(span)->Apply(recorded)->Arg(0)->Threads(2);
BENCHMARK(span_named_each_time)->Apply(recorded)->Arg(0);
BENCHMARK(import_1000_steps)
    ->Arg(0)
    ->Setup(start_recording)
    ->Teardown(stop_recording)
    ->Unit(benchmark::kMicrosecond);

}  // namespace
