#include "base/text.h"
#include "monitor/collect/kernel.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

/// One file of a port. Drivers differ in which they have, and refuse reads while the port is down.
class PortFile {
 public:
  explicit PortFile(const std::filesystem::path& path) {
    if (access(path.c_str(), R_OK) == 0) file_.emplace(path);
  }

  std::string_view text() {
    try {
      return file_ ? trim(file_->read()) : std::string_view();
    } catch (const Error&) {
      return {};
    }
  }

  /// Since the last call; empty if that is unknown.
  std::optional<double> increase() {
    const auto before = std::exchange(last_, to_number(text()));
    if (!before || !last_ || *last_ < *before) return std::nullopt;
    return growth(*before, *last_);
  }

 private:
  std::optional<KernelFile> file_;
  std::optional<std::uint64_t> last_;
};

class RdmaPort {
 public:
  explicit RdmaPort(const std::filesystem::path& folder)
      : subject_(device_subject(folder.parent_path().parent_path().filename().string() + ":" +
                                folder.filename().string())),
        state_(folder / "state"),
        rate_(folder / "rate"),
        received_(folder / "counters/port_rcv_data"),
        sent_(folder / "counters/port_xmit_data"),
        waited_(folder / "counters/port_xmit_wait") {
    for (const char* name : {"symbol_error", "port_rcv_errors", "port_xmit_discards", "link_downed"}) {
      errors_.emplace_back(folder / "counters" / name);
    }
  }

  void collect(Readings& out) {
    if (const std::string_view state = state_.text(); !state.empty()) {
      out.add(kInfinibandActive, subject_, state.starts_with("4:") ? 1 : 0);
    }
    add_traffic(out);
    if (const auto ticks = waited_.increase()) out.add_rate(kInfinibandWait, subject_, *ticks);
    std::optional<double> errors;
    for (PortFile& file : errors_) {
      if (const auto more = file.increase()) errors = errors.value_or(0) + *more;
    }
    if (errors) out.add_rate(kInfinibandErrors, subject_, *errors);
  }

 private:
  void add_traffic(Readings& out) {
    constexpr double kBytesInWord = 4;
    const auto received = received_.increase();
    const auto sent = sent_.increase();
    if (!received || !sent) return;
    out.add_rate(kInfinibandReceive, subject_, *received * kBytesInWord / kBytesInMb);
    out.add_rate(kInfinibandTransmit, subject_, *sent * kBytesInWord / kBytesInMb);
    std::string_view rate = rate_.text();  // "200 Gb/sec (4X HDR)"
    const double bytes_per_second = to_number<double>(take_word(rate)).value_or(0) * 1e9 / 8;
    if (bytes_per_second > 0) {
      out.add_rate(kInfinibandUtilisation, subject_,
                   100 * std::max(*received, *sent) * kBytesInWord / bytes_per_second);
    }
  }

  SubjectPtr subject_;
  PortFile state_, rate_, received_, sent_, waited_;
  std::vector<PortFile> errors_;
};

class InfinibandCollector final : public Collector {
 public:
  explicit InfinibandCollector(const Roots& roots) : pattern_(roots.sys / "class/infiniband/*/ports/*") {}

  void collect(Readings& out) override {
    constexpr double kRescanSeconds = 60;
    age_ += out.seconds;
    if (ports_.empty() || age_ >= kRescanSeconds) find_ports();
    for (RdmaPort& port : ports_) port.collect(out);
  }

 private:
  void find_ports() {
    age_ = 0;
    std::vector<std::filesystem::path> folders = matching_paths(pattern_);
    if (folders.empty()) throw Error("no InfiniBand or RoCE port");
    if (folders == folders_) return;
    folders_ = std::move(folders);
    ports_.clear();
    for (const auto& folder : folders_) ports_.emplace_back(folder);
  }

  std::filesystem::path pattern_;
  std::vector<std::filesystem::path> folders_;
  std::vector<RdmaPort> ports_;
  double age_ = 0;
};

}  // namespace

CollectorPtr infiniband_collector(const Roots& roots) {
  return std::make_unique<InfinibandCollector>(roots);
}

}  // namespace laggard::monitor
