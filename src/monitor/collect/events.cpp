#include "monitor/collect/events.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "monitor/collect/kernel_file.h"
#include "monitor/collect/shared_library.h"

#ifdef LAGGARD_HAS_PFM
#include <perfmon/pfmlib.h>
#endif

namespace laggard::monitor {
namespace {

struct EventCode {
  std::uint32_t type;
  std::uint64_t config;
};

std::optional<EventCode> generic_event(std::string_view name) {
  // In the order of perf_hw_id and perf_sw_ids.
  constexpr std::string_view kHardware[] = {
      "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
      "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
  constexpr std::string_view kSoftware[] = {"cpu-clock",        "task-clock",       "page-faults",
                                            "context-switches", "cpu-migrations",   "minor-faults",
                                            "major-faults",     "alignment-faults", "emulation-faults"};
  for (std::size_t id = 0; id < std::size(kHardware); ++id) {
    if (kHardware[id] == name) return EventCode{PERF_TYPE_HARDWARE, id};
  }
  for (std::size_t id = 0; id < std::size(kSoftware); ++id) {
    if (kSoftware[id] == name) return EventCode{PERF_TYPE_SOFTWARE, id};
  }
  return std::nullopt;
}

std::optional<EventCode> cache_event(const std::string& name) {
  // In the order of perf_hw_cache_id, and of perf_hw_cache_op_id within each result.
  const std::string caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
  constexpr const char* kAccesses[] = {"-loads",       "-stores",       "-prefetches",
                                       "-load-misses", "-store-misses", "-prefetch-misses"};
  for (std::size_t cache = 0; cache < std::size(caches); ++cache) {
    for (std::size_t access = 0; access < std::size(kAccesses); ++access) {
      if (name != caches[cache] + kAccesses[access]) continue;
      return EventCode{PERF_TYPE_HW_CACHE, cache | access % 3 << 8 | access / 3 << 16};
    }
  }
  return std::nullopt;
}

std::optional<EventCode> raw_event(std::string_view name) {
  std::uint64_t config = 0;
  if (name.size() < 2 || name[0] != 'r') return std::nullopt;
  const auto [end, error] = std::from_chars(name.data() + 1, name.data() + name.size(), config, 16);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  return EventCode{PERF_TYPE_RAW, config};
}

std::optional<EventCode> tracepoint_event(std::string_view name, const Roots& roots) {
  const std::string_view system = take_until(name, ':');
  if (system.empty() || name.empty()) return std::nullopt;
  for (const char* mount : {"kernel/tracing/events", "kernel/debug/tracing/events"}) {
    const auto id = to_number(trim(read_small_file(roots.sys / mount / system / name / "id")));
    if (id) return EventCode{PERF_TYPE_TRACEPOINT, *id};
  }
  return std::nullopt;
}

#ifdef LAGGARD_HAS_PFM

/// libpfm4's pfm_perf_encode_arg_t, whose header brings a second definition of the kernel's types.
struct PfmEncoding {
  perf_event_attr* attr;
  char** full_name = nullptr;
  std::size_t size = sizeof(PfmEncoding);
  int index = 0, cpu = 0, flags = 0, padding = 0;
};

/// The library is opened only now, as its tables cost 2 MiB and most daemons never need them.
perf_event_attr model_event(const std::string& name) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const SharedLibrary pfm("libpfm.so.4", name + " is not a generic event, and libpfm4 is not installed");
  perf_event_attr event{.size = sizeof(perf_event_attr)};
  PfmEncoding encoding{&event};
  int status = LAGGARD_FIND(pfm, pfm_initialize)();
  if (status == PFM_SUCCESS) {
    status = LAGGARD_FIND(pfm, pfm_get_os_event_encoding)(name.c_str(), PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                                          PFM_OS_PERF_EVENT, &encoding);
  }
  if (status == PFM_SUCCESS) return event;
  throw Error("this CPU has no event " + name + " (libpfm4: " + LAGGARD_FIND(pfm, pfm_strerror)(status) +
              ")" + (contains(name, ":") ? "; a tracepoint needs a readable /sys/kernel/tracing" : ""));
}

#else

perf_event_attr model_event(const std::string& name) {
  throw Error(name + " is not a generic event or a readable tracepoint, and this build has no libpfm4");
}

#endif

/// "0-3,8".
std::vector<int> parse_cpu_list(std::string_view text) {
  std::vector<int> cpus;
  for (std::string_view range : split(trim(text), ',')) {
    const auto first = to_number<std::uint16_t>(take_until(range, '-'));
    const auto last = range.empty() ? first : to_number<std::uint16_t>(range);
    if (!first || !last) continue;
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

/// Takes one name, or the names within braces.
EventGroup take_event_group(std::string_view& text) {
  std::string_view names = take_until(text, text.starts_with('{') ? '}' : ',');
  if (names.starts_with('{')) names.remove_prefix(1);
  EventGroup group;
  for (const std::string_view name : split(names, ',')) {
    if (name.empty()) continue;
    const bool plain = std::ranges::all_of(name, [](unsigned char letter) {
      return std::isalnum(letter) != 0 || contains("_-:.=", std::string(1, static_cast<char>(letter)));
    });
    if (!plain || name.size() > 128)
      throw Error("'" + abbreviate(name, 128) + "' is not the name of an event");
    if (std::ranges::count(group.names, name) == 0) group.names.emplace_back(name);
  }
  return group;
}

}  // namespace

std::string EventGroup::text() const {
  std::string joined;
  for (const std::string& name : names) joined += (joined.empty() ? "" : ",") + name;
  return joined;
}

std::vector<EventGroup> parse_event_groups(const std::vector<std::string>& lists,
                                           const std::vector<EventGroup>& earlier) {
  std::set<std::string> reported;
  for (const EventGroup& group : earlier) reported.insert(group.names.begin(), group.names.end());
  std::vector<EventGroup> groups;
  for (std::string_view list : lists) {
    if (std::ranges::count(list, '{') != std::ranges::count(list, '}')) {
      throw Error("the braces do not match in '" + std::string(list) + "'");
    }
    while (!list.empty()) {
      EventGroup group = take_event_group(list);
      for (const std::string& name : group.names) {
        if (!reported.insert(name).second) group.repeated.insert(name);
      }
      if (group.repeated.size() < group.names.size()) groups.push_back(std::move(group));
    }
  }
  if (reported.size() > kMostEvents) throw Error("at most 64 events can be counted");
  return groups;
}

perf_event_attr encode_event(const std::string& name, const Roots& roots) {
  for (const auto& code :
       {generic_event(name), cache_event(name), raw_event(name), tracepoint_event(name, roots)}) {
    if (code) return {.type = code->type, .size = sizeof(perf_event_attr), .config = code->config};
  }
  return model_event(name);
}

std::vector<int> cpus_for_event(const perf_event_attr& event, const Roots& roots) {
  if (event.type >= PERF_TYPE_MAX) {
    for (const auto& unit : matching_paths(roots.sys / "bus/event_source/devices/*")) {
      if (to_number(trim(read_small_file(unit / "type"))) != event.type) continue;
      for (const char* list : {"cpumask", "cpus"}) {
        if (auto cpus = parse_cpu_list(read_small_file(unit / list)); !cpus.empty()) return cpus;
      }
    }
  }
  return parse_cpu_list(KernelFile(roots.sys / "devices/system/cpu/online").read());
}

}  // namespace laggard::monitor
