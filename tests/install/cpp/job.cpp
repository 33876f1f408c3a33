#include <fstream>
#include <laggard/recorder.hpp>
#include <laggard/timer.hpp>
#include <vector>

int main() {
  std::vector<char> batch(1 << 20);
  laggard::Timer timer;
  timer.start();
  for (int step = 0; step < 8; ++step) {
    {
      LAGGARD_SPAN("load_data");
      if (!std::ifstream("shard").read(batch.data(), std::ssize(batch))) return 1;
    }
    timer.step(1);
  }
  timer.stop();
}
