#pragma once

#include <set>
#include <string>
#include <string_view>

#include "monitor/collect/collector.h"
#include "monitor/net/http_client.h"

namespace laggard::monitor {

/// The UUIDs of the GPUs whose activity GPM reports, for which DCGM is not asked. For one thread.
using GpmCoverage = std::shared_ptr<std::set<std::string, std::less<>>>;

/// Utilisation, memory, power, clocks and throttling, through NVML.
CollectorPtr gpu_collector(const Roots& roots);
/// Which jobs have each GPU open.
CollectorPtr gpu_jobs_collector(const Roots& roots);
/// SM, tensor, DRAM, PCIe and NVLink activity of Hopper and later GPUs.
CollectorPtr gpm_collector(GpmCoverage coverage);
/// The same from a running dcgm-exporter.
CollectorPtr dcgm_collector(Url exporter, GpmCoverage coverage);

/// Adds the profiling fields in a page of dcgm-exporter. Returns whether it has any.
bool read_dcgm_page(std::string_view page, const GpmCoverage& coverage, Readings& out);

inline SubjectPtr gpu_subject(const std::string& index, const std::string& uuid,
                              const std::string& part = {}) {
  return make_subject(part.empty() ? index : index + "/" + part,
                      {{"gpu", index}, {"gpu_instance", part}, {"uuid", uuid}});
}

}  // namespace laggard::monitor
