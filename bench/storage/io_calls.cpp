// Makes calls on cached files and prints the nanoseconds that a tracer adds to each, and how many it made.
// Batches through the C library alternate with batches of bare system calls, which no tracer of this kind
// sees, so that both meet the same machine. Usage: io_calls WORKLOAD FOLDER FILES BATCHES

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <vector>

namespace {

constexpr int kRoundsInBatch = 500;

char buffer[4096];
struct stat status;

/// Of the whole process, so that a tracer's own threads count.
double cpu_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

void require(bool succeeded) {
  if (succeeded) return;
  std::perror("io_calls");
  std::exit(1);
}

template <typename Traced, typename Bare>
void compare(long batches, int calls_in_round, Traced traced, Bare bare) {
  double traced_time = 0;
  double bare_time = 0;
  const auto time_batch = [](long batch, auto work) {
    const double start = cpu_nanoseconds();
    for (long round = 0; round < kRoundsInBatch; ++round) work(batch * kRoundsInBatch + round);
    return cpu_nanoseconds() - start;
  };
  for (long batch = 0; batch < batches; ++batch) {
    traced_time += time_batch(batch, traced);
    bare_time += time_batch(batch + batches / 2, bare);
  }
  const auto calls = static_cast<double>(batches * kRoundsInBatch * calls_in_round);
  std::printf("%.1f %.1f %.0f\n", (traced_time - bare_time) / calls, bare_time / calls, calls);
}

void read_sample(const char* path) {
  const int file = open(path, O_RDONLY);
  require(fstat(file, &status) == 0 && read(file, buffer, sizeof buffer) > 0 && close(file) == 0);
}

void read_sample_bare(const char* path) {
  const long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY);
  require(syscall(SYS_fstat, file, &status) == 0 && syscall(SYS_read, file, buffer, sizeof buffer) > 0 &&
          syscall(SYS_close, file) == 0);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 5) return 2;
  const std::string workload = arguments[1];
  const long batches = std::strtol(arguments[4], nullptr, 10);
  std::vector<std::string> paths(std::strtol(arguments[3], nullptr, 10));
  for (std::size_t index = 0; index < paths.size(); ++index)
    paths[index] = std::string(arguments[2]) + "/sample-" + std::to_string(index) + ".bin";
  const auto path = [&](long round) { return paths[round * 7919 % paths.size()].c_str(); };

  if (workload == "pread") {
    const int file = open(path(0), O_RDONLY);
    compare(
        batches, 1, [&](long) { require(pread(file, buffer, sizeof buffer, 0) > 0); },
        [&](long) { require(syscall(SYS_pread64, file, buffer, sizeof buffer, 0L) > 0); });
  } else if (workload == "stat") {
    compare(
        batches, 1, [&](long round) { require(stat(path(round), &status) == 0); },
        [&](long round) { require(syscall(SYS_newfstatat, AT_FDCWD, path(round), &status, 0) == 0); });
  } else {
    compare(
        batches, 4, [&](long round) { read_sample(path(round)); },
        [&](long round) { read_sample_bare(path(round)); });
  }
}
