#include <algorithm>
#include <array>
#include <map>

#include "monitor/collect/device_table.h"
#include "monitor/collect/kernel.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

struct LustreCounters {
  std::uint64_t reads = 0, bytes_read = 0, writes = 0, bytes_written = 0, metadata = 0;
};

/// Lines read "read_bytes 12 samples [bytes] MIN MAX SUM" or "open 7 samples [usecs] ...".
void add_lustre_stats(std::string_view text, LustreCounters& counters) {
  constexpr std::array<std::string_view, 11> kMetadataCalls = {"open",    "close",  "getattr", "setattr",
                                                               "readdir", "create", "mknod",   "unlink",
                                                               "mkdir",   "rmdir",  "rename"};
  while (!text.empty()) {
    std::string_view line = take_line(text);
    const std::string_view name = take_word(line);
    const std::uint64_t calls = take_count(line);
    skip_words(line, 4);
    if (name == "read_bytes") {
      counters.reads += calls;
      counters.bytes_read += take_count(line);
    } else if (name == "write_bytes") {
      counters.writes += calls;
      counters.bytes_written += take_count(line);
    } else if (std::ranges::count(kMetadataCalls, name) > 0) {
      counters.metadata += calls;
    }
  }
}

class LustreCollector final : public Collector {
 public:
  explicit LustreCollector(Roots roots) : roots_(std::move(roots)) {}

  void collect(Readings& out) override {
    for (const auto& [name, now] : read_file_systems()) {
      auto* system = systems_.visit(name);
      if (system == nullptr) continue;
      const LustreCounters before = std::exchange(system->last, now);
      if (system->is_new) continue;
      const SubjectPtr& subject = system->subject;
      out.add_rate(kLustreRead, subject, growth(before.bytes_read, now.bytes_read) / kBytesInMb);
      out.add_rate(kLustreWrite, subject, growth(before.bytes_written, now.bytes_written) / kBytesInMb);
      out.add_rate(kLustreReads, subject, growth(before.reads, now.reads));
      out.add_rate(kLustreWrites, subject, growth(before.writes, now.writes));
      out.add_rate(kLustreMetadata, subject, growth(before.metadata, now.metadata));
    }
    systems_.sweep();
  }

 private:
  struct State {
    LustreCounters last;
  };

  std::map<std::string, LustreCounters> read_file_systems() const {
    auto files = matching_paths(roots_.proc / "fs/lustre/llite/*/stats");
    if (files.empty()) files = matching_paths(roots_.sys / "kernel/debug/lustre/llite/*/stats");
    if (files.empty()) {
      const bool mounted = !matching_paths(roots_.sys / "fs/lustre/llite/*").empty();
      throw Error(mounted ? "this Lustre client keeps its counters in debugfs, which needs root"
                          : "no Lustre mount");
    }
    std::map<std::string, LustreCounters> systems;
    for (const auto& file : files) {
      const std::string mount = file.parent_path().filename();  // "scratch-ffff8e1c0a3b4000"
      add_lustre_stats(KernelFile(file).read(), systems[mount.substr(0, mount.rfind('-'))]);
    }
    return systems;
  }

  Roots roots_;
  DeviceTable<State> systems_;
};

}  // namespace

CollectorPtr lustre_collector(const Roots& roots) {
  return std::make_unique<LustreCollector>(roots);
}

}  // namespace laggard::monitor
