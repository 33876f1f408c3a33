#include <array>

#include "monitor/collect/kernel.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

/// Uses the totals, since the kernel's own averages span ten seconds at the least.
class PressureCollector final : public Collector {
 public:
  explicit PressureCollector(const Roots& roots)
      : resources_{{{KernelFile(roots.proc / "pressure/cpu"), {&kPressureCpu}, {}},
                    {KernelFile(roots.proc / "pressure/memory"), {&kPressureMemory}, {&kPressureMemoryFull}},
                    {KernelFile(roots.proc / "pressure/io"), {&kPressureIo}, {&kPressureIoFull}}}} {}

  void collect(Readings& out) override {
    for (Resource& resource : resources_) {
      std::string_view text = resource.file.read();
      update(resource.some, take_line(text), out);
      update(resource.full, take_line(text), out);
    }
  }

 private:
  struct Stall {
    const Metric* metric = nullptr;
    std::optional<std::uint64_t> microseconds;
  };
  struct Resource {
    KernelFile file;
    Stall some;
    Stall full;
  };

  static void update(Stall& stall, std::string_view line, Readings& out) {
    const auto now = to_number(line.substr(line.rfind('=') + 1));
    const auto before = std::exchange(stall.microseconds, now);
    if (stall.metric == nullptr || !before || !now || out.seconds == 0) return;
    out.add(*stall.metric, whole_node(), std::min(100.0, growth(*before, *now) / 1e4 / out.seconds));
  }

  std::array<Resource, 3> resources_;
};

}  // namespace

CollectorPtr pressure_collector(const Roots& roots) {
  return std::make_unique<PressureCollector>(roots);
}

}  // namespace laggard::monitor
