#include "monitor/collect/gpu.h"

#include "base/error.h"

#ifdef LAGGARD_HAS_NVML

#include <map>

#include "monitor/collect/jobs.h"
#include "monitor/collect/nvml_session.h"
#include "monitor/collect/owner.h"

namespace laggard::monitor {

NvmlSession::NvmlSession() : library_("libnvidia-ml.so.1", "no NVIDIA driver") {
  if (const nvmlReturn_t status = LAGGARD_NVML(*this, nvmlInit_v2); status != NVML_SUCCESS) {
    throw Error("NVML does not start: " + describe(status));
  }
  unsigned count = 0;
  LAGGARD_NVML(*this, nvmlDeviceGetCount_v2, &count);
  for (unsigned index = 0; index < count; ++index) {
    nvmlDevice_t handle = nullptr;
    if (LAGGARD_NVML(*this, nvmlDeviceGetHandleByIndex_v2, index, &handle) != NVML_SUCCESS) continue;
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
    LAGGARD_NVML(*this, nvmlDeviceGetUUID, handle, uuid, unsigned{sizeof uuid});
    gpus_.push_back({handle, std::to_string(index), uuid, gpu_subject(std::to_string(index), uuid)});
  }
  if (gpus_.empty()) {
    LAGGARD_NVML(*this, nvmlShutdown);
    throw Error("NVML finds no GPU");
  }
}

NvmlSession::~NvmlSession() {
  LAGGARD_NVML(*this, nvmlShutdown);
}

std::string NvmlSession::describe(nvmlReturn_t status) const {
  const auto text = LAGGARD_FIND(library_, nvmlErrorString);
  return text != nullptr ? text(status) : "error " + std::to_string(status);
}

namespace {

/// Each reading stands alone: what a model does not support is left out.
class GpuCollector final : public Collector {
 public:
  GpuCollector() {
    for (const NvmlSession::Gpu& gpu : nvml_.gpus()) {
      char model[NVML_DEVICE_NAME_V2_BUFFER_SIZE] = "";
      LAGGARD_NVML(nvml_, nvmlDeviceGetName, gpu.handle, model, unsigned{sizeof model});
      models_.push_back(make_subject(gpu.index, {{"gpu", gpu.index}, {"model", model}, {"uuid", gpu.uuid}}));
    }
  }

  void collect(Readings& out) override {
    for (std::size_t index = 0; index < models_.size(); ++index) {
      const NvmlSession::Gpu& gpu = nvml_.gpus()[index];
      const std::size_t before = out.list.size();
      add_load(gpu, out);
      add_power_and_clocks(gpu, out);
      add_throttling(gpu, out);
      out.add(kGpuInfo, models_[index], out.list.size() > before ? 1 : 0);
    }
  }

 private:
  void add_load(const NvmlSession::Gpu& gpu, Readings& out) const {
    nvmlUtilization_t busy{};
    if (LAGGARD_NVML(nvml_, nvmlDeviceGetUtilizationRates, gpu.handle, &busy) == NVML_SUCCESS) {
      out.add(kGpuUtilisation, gpu.subject, busy.gpu);
      out.add(kGpuMemoryBusy, gpu.subject, busy.memory);
    }
    nvmlMemory_t memory{};
    if (LAGGARD_NVML(nvml_, nvmlDeviceGetMemoryInfo, gpu.handle, &memory) == NVML_SUCCESS) {
      out.add(kGpuMemoryUsed, gpu.subject, static_cast<double>(memory.used) / kBytesInMb);
      out.add(kGpuMemorySize, gpu.subject, static_cast<double>(memory.total) / kBytesInMb);
    }
  }

  void add_power_and_clocks(const NvmlSession::Gpu& gpu, Readings& out) const {
    unsigned value = 0;
    const auto add = [&](const Metric& metric, nvmlReturn_t status, double scale = 1) {
      if (status == NVML_SUCCESS) out.add(metric, gpu.subject, value * scale);
    };
    add(kGpuPower, LAGGARD_NVML(nvml_, nvmlDeviceGetPowerUsage, gpu.handle, &value), 1e-3);
    add(kGpuPowerLimit, LAGGARD_NVML(nvml_, nvmlDeviceGetEnforcedPowerLimit, gpu.handle, &value), 1e-3);
    add(kGpuTemperature,
        LAGGARD_NVML(nvml_, nvmlDeviceGetTemperature, gpu.handle, NVML_TEMPERATURE_GPU, &value));
    add(kGpuClock, LAGGARD_NVML(nvml_, nvmlDeviceGetClockInfo, gpu.handle, NVML_CLOCK_SM, &value));
    add(kGpuMemoryClock, LAGGARD_NVML(nvml_, nvmlDeviceGetClockInfo, gpu.handle, NVML_CLOCK_MEM, &value));
    add(kGpuMaxClock, LAGGARD_NVML(nvml_, nvmlDeviceGetMaxClockInfo, gpu.handle, NVML_CLOCK_SM, &value));
  }

  void add_throttling(const NvmlSession::Gpu& gpu, Readings& out) const {
    using GetReasons = nvmlReturn_t(nvmlDevice_t, unsigned long long*);  // renamed in driver 535
    unsigned long long reasons = 0;
    if (nvml_.call<GetReasons>("nvmlDeviceGetCurrentClocksEventReasons", gpu.handle, &reasons) !=
            NVML_SUCCESS &&
        nvml_.call<GetReasons>("nvmlDeviceGetCurrentClocksThrottleReasons", gpu.handle, &reasons) !=
            NVML_SUCCESS) {
      return;
    }
    const auto add = [&](const Metric& metric, unsigned long long mask) {
      out.add(metric, gpu.subject, (reasons & mask) != 0 ? 100 : 0);
    };
    add(kGpuThrottledPower, nvmlClocksThrottleReasonSwPowerCap);
    add(kGpuThrottledThermal,
        nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
    add(kGpuThrottledHardware,
        nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
    add(kGpuThrottledSetting,
        nvmlClocksThrottleReasonApplicationsClocksSetting | nvmlClocksThrottleReasonSyncBoost);
  }

  NvmlSession nvml_;
  std::vector<SubjectPtr> models_;
};

class GpuJobsCollector final : public Collector {
 public:
  explicit GpuJobsCollector(const Roots& roots) : proc_(roots.proc) {}

  void collect(Readings& out) override {
    for (const NvmlSession::Gpu& gpu : nvml_.gpus()) {
      for (const auto& [owner, use] : users_of(gpu)) {
        const SubjectPtr job =
            owner ? names_.subject(*owner, gpu.index)
                  : make_subject("other jobs on GPU " + gpu.index, {{"cgroup", "other"}, {"gpu", gpu.index}});
        out.add(kJobGpuProcesses, job, use.processes);
        if (use.bytes) out.add(kJobGpuMemory, job, *use.bytes / kBytesInMb);
      }
    }
  }

 private:
  struct Use {
    double processes = 0;
    std::optional<double> bytes;
  };

  /// Processes that cannot be seen from this pid namespace have no owner.
  std::map<std::optional<Owner>, Use> users_of(const NvmlSession::Gpu& gpu) const {
    std::vector<nvmlProcessInfo_t> processes(1024);
    auto count = static_cast<unsigned>(processes.size());
    if (LAGGARD_NVML(nvml_, nvmlDeviceGetComputeRunningProcesses_v3, gpu.handle, &count, processes.data()) !=
        NVML_SUCCESS) {
      return {};
    }
    processes.resize(count);
    std::map<std::optional<Owner>, Use> users;
    for (const nvmlProcessInfo_t& process : processes) {
      const std::filesystem::path folder = proc_ / std::to_string(process.pid);
      auto owner = owner_of(folder, Environment(folder)["SLURM_JOB_ID"]);
      if (users.size() >= kMostJobs && !users.contains(owner)) owner.reset();
      Use& use = users[owner];
      ++use.processes;
      if (process.usedGpuMemory != static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE)) {
        use.bytes = use.bytes.value_or(0) + static_cast<double>(process.usedGpuMemory);
      }
    }
    return users;
  }

  NvmlSession nvml_;
  std::filesystem::path proc_;
  OwnerNames names_;
};

}  // namespace

CollectorPtr gpu_collector(const Roots& /*roots*/) {
  return std::make_unique<GpuCollector>();
}

CollectorPtr gpu_jobs_collector(const Roots& roots) {
  return std::make_unique<GpuJobsCollector>(roots);
}

}  // namespace laggard::monitor

#else

namespace laggard::monitor {

CollectorPtr gpu_collector(const Roots& /*roots*/) {
  throw Error("this build was made without nvml.h");
}

CollectorPtr gpu_jobs_collector(const Roots& roots) {
  return gpu_collector(roots);
}

}  // namespace laggard::monitor

#endif
