#include <ctime>

#include "monitor/collect/kernel.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

class MemoryCollector final : public Collector {
 public:
  explicit MemoryCollector(const Roots& roots) : file_(roots.proc / "meminfo") {}

  void collect(Readings& out) override {
    std::optional<double> total, available, swap_total;
    for (std::string_view text = file_.read(); !text.empty();) {
      std::string_view line = take_line(text);
      const std::string_view key = take_until(line, ':');
      const auto megabytes = [&] { return static_cast<double>(take_count(line)) / 1024; };
      if (key == "MemTotal") total = megabytes();
      if (key == "MemAvailable") available = megabytes();
      if (key == "Cached") out.add(kMemoryCached, whole_node(), megabytes());
      if (key == "Dirty") out.add(kMemoryDirty, whole_node(), megabytes());
      if (key == "SwapTotal") swap_total = megabytes();
      if (key == "SwapFree" && swap_total) out.add(kSwapUsed, whole_node(), *swap_total - megabytes());
    }
    if (!total || !available || *total == 0) throw Error("/proc/meminfo lacks MemTotal or MemAvailable");
    out.add(kMemoryAvailable, whole_node(), *available);
    out.add(kMemoryUsed, whole_node(), 100 * (1 - *available / *total));

    timespec uptime{};
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    out.add(kUptime, whole_node(), static_cast<double>(uptime.tv_sec));
  }

 private:
  KernelFile file_;
};

}  // namespace

CollectorPtr memory_collector(const Roots& roots) {
  return std::make_unique<MemoryCollector>(roots);
}

}  // namespace laggard::monitor
