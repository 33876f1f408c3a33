#include "monitor/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "monitor/collect/gpu.h"
#include "monitor/collect/jobs.h"
#include "monitor/collect/kernel.h"
#include "monitor/collect/kernel_file.h"
#include "monitor/collect/perf.h"

namespace laggard::monitor {
namespace {

constexpr std::string_view kCollectorNames[] = {"cpu",           "memory", "pressure", "disk",     "network",
                                                "infiniband",    "nfs",    "lustre",   "jobs",     "events",
                                                "cgroup_events", "gpu",    "gpm",      "gpu_jobs", "dcgm"};

bool is_chosen(const Settings& settings, std::string_view name) {
  return settings.collectors.empty() || std::ranges::count(settings.collectors, name) > 0;
}

}  // namespace

std::vector<CollectorPlan> plan_collectors(const Settings& settings) {
  for (const std::string& name : settings.collectors) {
    if (std::ranges::count(kCollectorNames, name) > 0) continue;
    throw Error(
        fmt::format("there is no collector '{}'; there are {}", name, fmt::join(kCollectorNames, ", ")));
  }
  const auto with_roots = [&](CollectorPtr (*make)(const Roots&)) {
    return std::bind_front(make, settings.roots);
  };
  // Reading every process is the dearest of samples, and a job's use changes slowly.
  const Nanos scan_period = std::clamp(settings.interval, kSecond, 10 * kSecond);
  const auto coverage = std::make_shared<GpmCoverage::element_type>();
  std::vector<CollectorPlan> plans = {
      {"cpu", Lane::kernel, kShortestSampleInterval, with_roots(cpu_collector)},
      {"disk", Lane::kernel, kShortestSampleInterval,
       std::bind_front(disk_collector, settings.roots, settings.devices)},
      {"network", Lane::kernel, kShortestSampleInterval, with_roots(network_collector)},
      {"memory", Lane::kernel, 100 * kMillisecond, with_roots(memory_collector)},
      {"pressure", Lane::kernel, 100 * kMillisecond, with_roots(pressure_collector)},
      {"infiniband", Lane::fabric, 100 * kMillisecond, with_roots(infiniband_collector)},
      {"nfs", Lane::fabric, kSecond, with_roots(nfs_collector)},
      {"lustre", Lane::fabric, kSecond, with_roots(lustre_collector)},
      {"jobs", Lane::processes, scan_period, with_roots(jobs_collector)},
      {"gpu_jobs", Lane::processes, scan_period, with_roots(gpu_jobs_collector)},
      {"gpu", Lane::gpu, 100 * kMillisecond, with_roots(gpu_collector)},
      {"gpm", Lane::gpu, 200 * kMillisecond, std::bind_front(gpm_collector, coverage)}};
  if (!settings.dcgm_exporter.empty()) {
    const Url exporter = parse_url(settings.dcgm_exporter, "/metrics");
    plans.push_back({"dcgm", Lane::gpu, scan_period, std::bind_front(dcgm_collector, exporter, coverage)});
  }
  std::erase_if(plans, [&](const CollectorPlan& plan) { return !is_chosen(settings, plan.name); });
  for (CollectorPlan& plan : plan_event_collectors(settings, settings.events)) {
    if (is_chosen(settings, plan.name.substr(0, plan.name.find(':')))) plans.push_back(std::move(plan));
  }
  return plans;
}

std::vector<CollectorPlan> plan_event_collectors(const Settings& settings,
                                                 const std::vector<EventGroup>& groups) {
  std::vector<std::string> cgroups = settings.cgroups;
  if (cgroups.empty()) cgroups = {"system.slice/*slurmstepd.scope/job_*", "slurm*/uid_*/job_*"};
  std::vector<CollectorPlan> plans;
  for (const EventGroup& group : groups) {
    plans.push_back({"events:" + group.text(), Lane::counters, kShortestSampleInterval,
                     [group, roots = settings.roots] { return perf_collector(roots, group); }});
    plans.push_back(
        {"cgroup_events:" + group.text(), Lane::counters, kShortestSampleInterval,
         [group, cgroups, roots = settings.roots] { return cgroup_perf_collector(roots, group, cgroups); }});
  }
  return plans;
}

Nanos parse_duration(std::string_view text, std::string_view option) {
  constexpr std::pair<std::string_view, double> kSuffixes[] = {
      {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"", 1}};
  const auto* unit =
      std::ranges::find_if(kSuffixes, [&](const auto& each) { return text.ends_with(each.first); });
  const auto number = to_number<double>(text.substr(0, text.size() - unit->first.size()));
  const double seconds = number.value_or(0) * unit->second;
  if (std::isnan(seconds) || seconds < 1e-3 || seconds > 3650.0 * 86400) {
    throw Error(fmt::format("{} takes a duration from 1ms to 3650d, such as 25ms, 60s or 7d, not '{}'",
                            option, text));
  }
  return std::llround(seconds * 1e6) * kMicrosecond;
}

}  // namespace laggard::monitor
