// Writes the recordings of a made-up data-parallel job in which rank 5 starves for the second half of the
// run: make_run FOLDER RANKS STEPS COLLECTIVES_A_STEP. docs/recording-format.md gives the tags.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"

namespace laggard {
namespace {

enum Tag : std::uint8_t {
  kProcess = 1,
  kAnchor = 2,
  kName = 4,
  kBegin = 6,
  kEnd = 7,
  kUpdate = 12,
  kGroup = 14,
  kLaunch = 15,
  kComplete = 17,
  kExit = 24
};
enum Phase : std::uint8_t { kLoader = 1, kForward, kBackward, kOptimizer };

class RankFile {
 public:
  RankFile(int rank, int world) : bytes_("\x89LAGREC\x01") {
    number(kProcess)
        .integer(rank)
        .integer(rank % 8)
        .integer(world)
        .number(1000 + rank)
        .number(0)
        .text(fmt::format("node{}", rank / 8));
    number(kAnchor).time(0).integer(1'750'000'000 * kSecond + rank / 8 * 7919 % 40 * kMillisecond);
    number(kName).number(kLoader).number(2).text("loader");
    number(kName).number(kForward).number(3).text("forward");
    number(kName).number(kBackward).number(3).text("backward");
    number(kName).number(kOptimizer).number(4).text("optimizer");
    number(kGroup).text("0").text("dp").number(1).integer(0).integer(1).number(world);
  }

  void begin(Phase phase) { number(kBegin).time(now).number(phase); }
  void end() { number(kEnd).time(now).number(0); }
  void span(Phase phase, Nanos length) {
    begin(phase);
    now += length;
    end();
  }
  void all_reduce(std::uint64_t sequence, Nanos done) {
    number(kLaunch).time(now).number(1).number(1).number(1).number(sequence).integer(25 << 20).integer(-1);
    number(kComplete).time(now = done).number(0);
  }
  void update() { number(kUpdate).time(now).number(32).number(0); }
  const std::string& finish() { return number(kExit).time(now).number(0).text("").bytes_; }

  Nanos now = 0;

 private:
  RankFile& number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }
  RankFile& integer(std::int64_t value) {
    return number(static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63));
  }
  RankFile& time(Nanos moment) { return integer(moment - std::exchange(written_, moment)); }
  RankFile& text(std::string_view value) {
    number(value.size()).bytes_ += value;
    return *this;
  }

  std::string bytes_;
  Nanos written_ = 0;
};

void make_run(const std::filesystem::path& folder, int world, int steps, int collectives) {
  std::mt19937_64 random(1);
  const auto about = [&](double time) {
    return static_cast<Nanos>(time * std::uniform_real_distribution(0.98, 1.02)(random));
  };
  std::vector<RankFile> ranks;
  ranks.reserve(world);
  for (int rank = 0; rank < world; ++rank) ranks.emplace_back(rank, world);

  for (int step = 0; step < steps; ++step) {
    for (int rank = 0; rank < world; ++rank) {
      ranks[rank].span(kLoader, about(rank == 5 && 2 * step >= steps ? 60e6 : 2e6));
      ranks[rank].span(kForward, about(40e6));
      ranks[rank].begin(kBackward);
    }
    for (int collective = 0; collective < collectives; ++collective) {
      Nanos last = 0;
      for (RankFile& rank : ranks) last = std::max(last, rank.now += about(80e6 / collectives));
      for (RankFile& rank : ranks)
        rank.all_reduce(step * collectives + collective, last + about(4e6 / collectives));
    }
    for (RankFile& rank : ranks) {
      rank.end();
      rank.span(kOptimizer, about(3e6));
      rank.update();
    }
  }
  std::filesystem::create_directories(folder);
  for (int rank = 0; rank < world; ++rank)
    std::ofstream(folder / fmt::format("rank{}.000.laggard", rank), std::ios::binary) << ranks[rank].finish();
}

}  // namespace
}  // namespace laggard

int main(int argc, char** argv) {
  if (argc != 5) {
    fmt::print(stderr, "usage: make_run FOLDER RANKS STEPS COLLECTIVES_A_STEP\n");
    return 2;
  }
  laggard::make_run(argv[1], std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4]));
}
