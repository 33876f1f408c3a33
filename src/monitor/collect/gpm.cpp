#include "monitor/collect/gpu.h"

#ifdef LAGGARD_HAS_NVML

#include <cmath>
#include <list>

#include "monitor/clock.h"
#include "monitor/collect/nvml_session.h"

namespace laggard::monitor {
namespace {

/// GPM's units, percent and MiB/s, are the metrics' own.
constexpr std::pair<nvmlGpmMetricId_t, const Metric*> kGpmMetrics[] = {
    {NVML_GPM_METRIC_GRAPHICS_UTIL, &kGpuEngineActive},
    {NVML_GPM_METRIC_SM_UTIL, &kGpuSmActive},
    {NVML_GPM_METRIC_SM_OCCUPANCY, &kGpuSmOccupancy},
    {NVML_GPM_METRIC_ANY_TENSOR_UTIL, &kGpuTensorActive},
    {NVML_GPM_METRIC_DRAM_BW_UTIL, &kGpuDramActive},
    {NVML_GPM_METRIC_FP64_UTIL, &kGpuFp64Active},
    {NVML_GPM_METRIC_FP32_UTIL, &kGpuFp32Active},
    {NVML_GPM_METRIC_FP16_UTIL, &kGpuFp16Active},
    {NVML_GPM_METRIC_PCIE_TX_PER_SEC, &kGpuPcieTransmit},
    {NVML_GPM_METRIC_PCIE_RX_PER_SEC, &kGpuPcieReceive},
    {NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, &kGpuNvlinkTransmit},
    {NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, &kGpuNvlinkReceive}};

/// One GPU's last two snapshots; the metrics are their difference.
class GpmDevice {
 public:
  GpmDevice(const NvmlSession& nvml, const NvmlSession::Gpu& gpu) : nvml_(nvml), gpu_(gpu) {
    for (nvmlGpmSample_t* sample : {&older_, &newer_}) LAGGARD_NVML(nvml_, nvmlGpmSampleAlloc, sample);
  }
  GpmDevice(const GpmDevice&) = delete;
  GpmDevice& operator=(const GpmDevice&) = delete;
  ~GpmDevice() {
    for (nvmlGpmSample_t sample : {older_, newer_}) {
      if (sample != nullptr) LAGGARD_NVML(nvml_, nvmlGpmSampleFree, sample);
    }
  }

  const std::string& uuid() const { return gpu_.uuid; }

  nvmlReturn_t collect(Readings& out) {
    // NVML wants snapshots over 100 ms apart, which a late sample followed by a punctual one are not.
    if (taken_ && steady_now() - *taken_ <= 100 * kMillisecond) return NVML_SUCCESS;
    std::swap(older_, newer_);
    const nvmlReturn_t status = LAGGARD_NVML(nvml_, nvmlGpmSampleGet, gpu_.handle, newer_);
    const auto before =
        std::exchange(taken_, status == NVML_SUCCESS ? std::optional(steady_now()) : std::nullopt);
    return before && taken_ ? add_difference(out) : status;
  }

 private:
  nvmlReturn_t add_difference(Readings& out) const {
    nvmlGpmMetricsGet_t query{NVML_GPM_METRICS_GET_VERSION, std::size(kGpmMetrics), older_, newer_};
    for (unsigned index = 0; index < query.numMetrics; ++index)
      query.metrics[index].metricId = kGpmMetrics[index].first;
    const nvmlReturn_t status = LAGGARD_NVML(nvml_, nvmlGpmMetricsGet, &query);
    for (std::size_t index = 0; status == NVML_SUCCESS && index < std::size(kGpmMetrics); ++index) {
      const nvmlGpmMetric_t& result = query.metrics[index];
      if (result.nvmlReturn == NVML_SUCCESS && std::isfinite(result.value)) {
        out.add(*kGpmMetrics[index].second, gpu_.subject, result.value);
      }
    }
    return status;
  }

  const NvmlSession& nvml_;
  const NvmlSession::Gpu& gpu_;
  nvmlGpmSample_t older_ = nullptr;
  nvmlGpmSample_t newer_ = nullptr;
  std::optional<Nanos> taken_;
};

class GpmCollector final : public Collector {
 public:
  explicit GpmCollector(GpmCoverage coverage) : coverage_(std::move(coverage)) {
    for (const NvmlSession::Gpu& gpu : nvml_.gpus()) {
      nvmlGpmSupport_t support{NVML_GPM_SUPPORT_VERSION, 0};
      LAGGARD_NVML(nvml_, nvmlGpmQueryDeviceSupport, gpu.handle, &support);
      if (support.isSupportedDevice != 0) devices_.emplace_back(nvml_, gpu);
    }
    if (devices_.empty()) throw Error("GPM needs a Hopper or later GPU; --dcgm-exporter serves older ones");
  }

  void collect(Readings& out) override {
    coverage_->clear();
    nvmlReturn_t status = NVML_SUCCESS;
    for (GpmDevice& device : devices_) {
      status = device.collect(out);
      if (status == NVML_SUCCESS) coverage_->insert(device.uuid());
    }
    if (coverage_->empty()) throw Error("GPM gives no sample: " + nvml_.describe(status));
  }

 private:
  NvmlSession nvml_;
  std::list<GpmDevice> devices_;
  GpmCoverage coverage_;
};

}  // namespace

CollectorPtr gpm_collector(GpmCoverage coverage) {
  return std::make_unique<GpmCollector>(std::move(coverage));
}

}  // namespace laggard::monitor

#else

laggard::monitor::CollectorPtr laggard::monitor::gpm_collector(GpmCoverage /*coverage*/) {
  return gpu_collector({});
}

#endif
