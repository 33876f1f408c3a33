#include <algorithm>

#include "base/text.h"
#include "monitor/collect/gpu.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

constexpr std::string_view kDcgmPrefix = "DCGM_FI_PROF_";

/// Shares run from 0 to 1. The fields named BYTES are rates, whatever type the exporter declares.
constexpr std::pair<std::string_view, const Metric*> kDcgmFields[] = {
    {"GR_ENGINE_ACTIVE", &kGpuEngineActive},  {"SM_ACTIVE", &kGpuSmActive},
    {"SM_OCCUPANCY", &kGpuSmOccupancy},       {"PIPE_TENSOR_ACTIVE", &kGpuTensorActive},
    {"DRAM_ACTIVE", &kGpuDramActive},         {"PIPE_FP64_ACTIVE", &kGpuFp64Active},
    {"PIPE_FP32_ACTIVE", &kGpuFp32Active},    {"PIPE_FP16_ACTIVE", &kGpuFp16Active},
    {"PCIE_TX_BYTES", &kGpuPcieTransmit},     {"PCIE_RX_BYTES", &kGpuPcieReceive},
    {"NVLINK_TX_BYTES", &kGpuNvlinkTransmit}, {"NVLINK_RX_BYTES", &kGpuNvlinkReceive}};

struct DcgmLabels {
  std::string gpu, uuid, instance;
};

/// Takes `name="value",...}`.
DcgmLabels take_dcgm_labels(std::string_view& text) {
  DcgmLabels labels;
  while (!text.empty() && !text.starts_with('}')) {
    std::string_view key = take_until(text, '"');
    if (key.starts_with(',')) key.remove_prefix(1);
    std::size_t end = 0;
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    if (trim(key) == "gpu=") labels.gpu = text.substr(0, end);
    if (trim(key) == "UUID=") labels.uuid = text.substr(0, end);
    if (trim(key) == "GPU_I_ID=") labels.instance = text.substr(0, end);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  take_until(text, '}');
  return labels;
}

class DcgmCollector final : public Collector {
 public:
  DcgmCollector(Url exporter, GpmCoverage coverage)
      : exporter_(std::move(exporter)), coverage_(std::move(coverage)) {}

  void collect(Readings& out) override {
    const HttpResponse response = http_request("GET", exporter_, {}, {}, 2 * kSecond);
    if (response.status != 200) throw Error("dcgm-exporter answers HTTP " + std::to_string(response.status));
    if (!read_dcgm_page(response.body, coverage_, out)) {
      throw Error("dcgm-exporter serves no DCGM_FI_PROF field: enable them in its counters file");
    }
  }

 private:
  Url exporter_;
  GpmCoverage coverage_;
};

}  // namespace

bool read_dcgm_page(std::string_view page, const GpmCoverage& coverage, Readings& out) {
  std::set<std::tuple<const Metric*, std::string, std::string>> seen;  // a shared GPU is listed for each pod
  while (!page.empty()) {
    std::string_view line = take_line(page);
    if (!line.starts_with(kDcgmPrefix)) continue;
    const std::string_view name = take_until(line, '{').substr(kDcgmPrefix.size());
    const auto* field = std::ranges::find(kDcgmFields, name, [](const auto& each) { return each.first; });
    if (field == std::end(kDcgmFields)) continue;
    const DcgmLabels labels = take_dcgm_labels(line);
    const auto value = to_number<double>(trim(take_word(line)));
    constexpr double kBlank = 140737488355328.0;  // DCGM's marks for "no value" begin here
    const bool known = value && *value >= 0 && *value < kBlank;
    if (!known || labels.gpu.empty()) continue;
    const Metric& metric = *field->second;
    if (seen.emplace(&metric, labels.gpu, labels.instance).second && !coverage->contains(labels.uuid)) {
      out.add(metric, gpu_subject(labels.gpu, labels.uuid, labels.instance), *value / metric.unit.to_base);
    }
  }
  return !seen.empty();
}

CollectorPtr dcgm_collector(Url exporter, GpmCoverage coverage) {
  return std::make_unique<DcgmCollector>(std::move(exporter), std::move(coverage));
}

}  // namespace laggard::monitor
