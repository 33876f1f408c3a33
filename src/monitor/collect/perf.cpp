#include "monitor/collect/perf.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "monitor/collect/kernel_file.h"
#include "monitor/collect/owner.h"

namespace laggard::monitor {
namespace {

Error perf_failure(const std::string& name, int code) {
  switch (code) {
    case EACCES:
    case EPERM:
      return Error{"counting " + name + " needs CAP_PERFMON, or kernel.perf_event_paranoid of 0 or less"};
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      return Error{"no counter for " + name + ": this CPU lacks the event, or a hypervisor hides the PMU"};
    case EINVAL:
      return Error{"the kernel refuses " + name + ": it may not fit in its group, or not count by cgroup"};
    default:
      return system_failure("cannot count " + name, code);
  }
}

/// A group, encoded.
struct GroupPlan {
  GroupPlan(const Roots& roots, EventGroup events, PerfOpen opener)
      : group(std::move(events)), open(std::move(opener)) {
    for (const std::string& name : group.names) {
      perf_event_attr event = encode_event(name, roots);
      event.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
      attributes.push_back(event);
    }
    cpus = cpus_for_event(attributes.at(0), roots);
  }

  EventGroup group;
  PerfOpen open;
  std::vector<perf_event_attr> attributes;
  std::vector<int> cpus;
};

/// A group that is open on each of its CPUs, for the node or for one cgroup.
class OpenGroup {
 public:
  /// `cgroup` is -1 and `owner` empty for the node.
  OpenGroup(const GroupPlan& plan, int cgroup, const std::optional<Owner>& owner) : by_cgroup_(owner) {
    const unsigned flags = PERF_FLAG_FD_CLOEXEC | (owner ? PERF_FLAG_PID_CGROUP : 0);
    const std::vector<std::string>& names = plan.group.names;
    for (const int cpu : plan.cpus) {
      std::vector<Descriptor>& members = cpus_.emplace_back().members;
      for (std::size_t index = 0; index < names.size(); ++index) {
        const int leader = members.empty() ? -1 : members[0].get();
        const int opened = plan.open(plan.attributes[index], cgroup, cpu, leader, flags);
        if (opened < 0) throw perf_failure(names[index], errno);
        members.emplace_back(opened);
      }
    }
    const Owner job = owner.value_or(Owner{});
    for (const std::string& name : names) {
      const SubjectPtr subject =
          make_subject(owner ? name + " in " + job.cgroup : name,
                       {{"cgroup", job.cgroup}, {"event", name}, {"slurm_job", job.slurm_job}});
      events_.push_back(plan.group.repeated.contains(name) ? nullptr : subject);
    }
    whole_ = make_subject(job.cgroup, {{"cgroup", job.cgroup}, {"slurm_job", job.slurm_job}});
    cycles_ = std::ranges::find(names, "cycles") - names.begin();
    instructions_ = std::ranges::find(names, "instructions") - names.begin();
  }

  void collect(Readings& out) {
    Totals totals;
    for (Cpu& cpu : cpus_) read_cpu(cpu, totals);
    if (std::exchange(first_, false)) return;
    // With time enabled but none on a counter, the count is unknown. With none enabled, nothing ran.
    const bool known = totals.covered > 0 || totals.enabled == 0;
    const double coverage = totals.covered > 0 ? totals.covered / totals.enabled : 1;
    for (std::size_t index = 0; index < events_.size(); ++index) {
      const SubjectPtr& event = events_[index];
      if (!event) continue;
      if (known)
        out.add_rate(by_cgroup_ ? kCgroupEvents : kPerfEvents, event, totals.counts[index] / coverage);
      if (!by_cgroup_ && totals.enabled > 0)
        out.add(kPerfCounted, event, 100 * totals.running / totals.enabled);
    }
    if (std::max(cycles_, instructions_) < events_.size() && events_[cycles_] && totals.counts[cycles_] > 0) {
      const double cycles = totals.counts[cycles_];
      out.add(by_cgroup_ ? kCgroupIpc : kPerfIpc, whole_, totals.counts[instructions_] / cycles, cycles);
    }
  }

 private:
  /// As read(2) returns it.
  struct Counts {
    std::uint64_t size, enabled, running;
    std::array<std::uint64_t, kMostEvents> values;
  };
  struct Cpu {
    std::vector<Descriptor> members;
    std::uint64_t enabled = 0, running = 0;
    std::vector<std::uint64_t> values;
  };
  struct Totals {
    std::array<double, kMostEvents> counts{};
    double enabled = 0, running = 0;
    /// The enabled time of the CPUs that counted at all; the others are taken to be like them.
    double covered = 0;
  };

  /// Scales each interval by its own share of counter time: scaling the totals would smear a burst.
  void read_cpu(Cpu& cpu, Totals& totals) const {
    Counts now;
    const auto expected = static_cast<ssize_t>((3 + events_.size()) * sizeof(std::uint64_t));
    if (read(cpu.members[0].get(), &now, expected) != expected) return;  // the CPU went offline
    const double enabled = growth(std::exchange(cpu.enabled, now.enabled), now.enabled);
    const double running = growth(std::exchange(cpu.running, now.running), now.running);
    totals.enabled += enabled;
    totals.running += running;
    if (running > 0) totals.covered += enabled;
    cpu.values.resize(events_.size());
    for (std::size_t index = 0; index < events_.size(); ++index) {
      const double count = growth(std::exchange(cpu.values[index], now.values[index]), now.values[index]);
      if (running > 0) totals.counts[index] += count * enabled / running;
    }
  }

  bool by_cgroup_;
  std::vector<Cpu> cpus_;
  /// Null for an event that another group reports.
  std::vector<SubjectPtr> events_;
  SubjectPtr whole_;
  std::size_t cycles_, instructions_;
  bool first_ = true;
};

class PerfCollector final : public Collector {
 public:
  explicit PerfCollector(const GroupPlan& plan) : group_(plan, -1, std::nullopt) {}
  void collect(Readings& out) override { group_.collect(out); }

 private:
  OpenGroup group_;
};

/// A version 1 mount of the controller takes it away from the unified hierarchy.
std::string perf_cgroup_root(const Roots& roots) {
  std::string root;
  KernelFile mounts(roots.proc / "self/mounts");
  for (std::string_view text = mounts.read(); !text.empty();) {
    std::string_view line = take_line(text);
    skip_words(line, 1);
    const std::string_view folder = take_word(line);
    const std::string_view type = take_word(line);
    if (type == "cgroup" && contains(take_word(line), "perf_event")) return std::string(folder);
    if (type == "cgroup2" && root.empty()) root = folder;
  }
  if (root.empty()) throw Error("no cgroup hierarchy with the perf_event controller is mounted");
  return root;
}

class CgroupPerfCollector final : public Collector {
 public:
  CgroupPerfCollector(const Roots& roots, GroupPlan plan, std::vector<std::string> patterns)
      : plan_(std::move(plan)), root_(perf_cgroup_root(roots)), patterns_(std::move(patterns)) {
    // Fails now if the events cannot be counted, not only when the first job comes.
    const Descriptor root(open(root_.c_str(), O_RDONLY | O_CLOEXEC));
    const OpenGroup trial(plan_, root.get(), Owner{});
  }

  void collect(Readings& out) override {
    constexpr double kRescanSeconds = 2;
    age_ += out.seconds;
    if (out.seconds == 0 || age_ >= kRescanSeconds) follow_cgroups();
    for (auto& [identity, group] : groups_) group.collect(out);
  }

 private:
  void follow_cgroups() {
    age_ = 0;
    std::map<ino_t, std::string> present;  // by inode, since a cgroup may be made anew under its old name
    for (const std::string& pattern : patterns_) {
      for (const auto& path : matching_paths(root_ / std::filesystem::path(pattern).relative_path())) {
        struct stat status {};
        if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) present[status.st_ino] = path;
      }
    }
    std::erase_if(groups_, [&](const auto& entry) { return !present.contains(entry.first); });
    for (const auto& [inode, path] : present) {
      if (groups_.contains(inode) || groups_.size() >= kMostCgroups) continue;
      const Descriptor folder(open(path.c_str(), O_RDONLY | O_CLOEXEC));
      const std::string name = path.substr(root_.native().size());
      if (folder)
        groups_.try_emplace(inode, plan_, folder.get(), Owner{0, name, owner_of_cgroup(name).slurm_job});
    }
  }

  GroupPlan plan_;
  std::filesystem::path root_;
  std::vector<std::string> patterns_;
  std::map<ino_t, OpenGroup> groups_;
  double age_ = 0;
};

}  // namespace

int open_perf_event(const perf_event_attr& event, int target, int cpu, int leader, unsigned flags) {
  perf_event_attr copy = event;  // the kernel may write to it
  return static_cast<int>(syscall(SYS_perf_event_open, &copy, target, cpu, leader, std::uint64_t{flags}));
}

CollectorPtr perf_collector(const Roots& roots, EventGroup group, PerfOpen open) {
  return std::make_unique<PerfCollector>(GroupPlan(roots, std::move(group), std::move(open)));
}

CollectorPtr cgroup_perf_collector(const Roots& roots, EventGroup group, std::vector<std::string> patterns,
                                   PerfOpen open) {
  return std::make_unique<CgroupPerfCollector>(roots, GroupPlan(roots, std::move(group), std::move(open)),
                                               std::move(patterns));
}

}  // namespace laggard::monitor
