#pragma once

#include <string>
#include <vector>

#include "base/time.h"

namespace laggard {

/// One measure of one node over time.
struct Series {
  /// Empty if unknown.
  std::string host;
  /// One of the names in `metric`, or a collector's own.
  std::string metric;
  /// The disk, link or GPU; empty for the whole node.
  std::string device;
  /// For axes: "%", "MB/s", "ms".
  std::string unit;
  /// Ascending. Each value describes the interval that ends at its time.
  std::vector<Nanos> times;
  std::vector<double> values;
  /// The length of each interval, in seconds. If empty, each reaches back to the time before it.
  std::vector<float> lengths = {};
  /// True for the daemon's history, which covers other times than the job's until diagnosis trims it.
  bool from_history = false;

  /// When the interval of value `index` begins.
  Nanos start_of(std::size_t index) const {
    if (!lengths.empty()) return times[index] - static_cast<Nanos>(double{lengths[index]} * kSecond);
    if (index > 0) return times[index - 1];
    return times[0] - (times.size() > 1 ? times[1] - times[0] : kSecond);
  }
};

/// MB is 2^20 bytes, as in iostat. Shares are in percent and waits in milliseconds. A wait has no value for
/// an interval without requests. docs/metrics.md lists every metric.
namespace metric {
inline constexpr const char* kCpuUser = "cpu.user";  // includes nice
inline constexpr const char* kCpuSystem = "cpu.system";
inline constexpr const char* kCpuIowait = "cpu.iowait";
inline constexpr const char* kCpuSteal = "cpu.steal";
inline constexpr const char* kCpuIdle = "cpu.idle";
inline constexpr const char* kDiskReadMb = "disk.read_mb";
inline constexpr const char* kDiskWriteMb = "disk.write_mb";
inline constexpr const char* kDiskReads = "disk.reads";
inline constexpr const char* kDiskWrites = "disk.writes";
inline constexpr const char* kDiskReadAwait = "disk.read_await";
inline constexpr const char* kDiskWriteAwait = "disk.write_await";
inline constexpr const char* kDiskQueue = "disk.queue";
inline constexpr const char* kDiskUtilisation = "disk.utilisation";
inline constexpr const char* kMemoryUsed = "memory.used";  // percent
inline constexpr const char* kPressureCpu = "pressure.cpu";
inline constexpr const char* kPressureMemory = "pressure.memory";
inline constexpr const char* kPressureIo = "pressure.io";
inline constexpr const char* kNetworkReceiveMb = "network.receive_mb";
inline constexpr const char* kNetworkTransmitMb = "network.transmit_mb";
inline constexpr const char* kNetworkUtilisation = "network.utilisation";
inline constexpr const char* kNetworkErrors = "network.errors";
inline constexpr const char* kInfinibandReceiveMb = "infiniband.receive_mb";
inline constexpr const char* kInfinibandTransmitMb = "infiniband.transmit_mb";
inline constexpr const char* kInfinibandUtilisation = "infiniband.utilisation";
inline constexpr const char* kInfinibandErrors = "infiniband.errors";
inline constexpr const char* kNfsReadMb = "nfs.read_mb";
inline constexpr const char* kNfsWriteMb = "nfs.write_mb";
inline constexpr const char* kNfsReadAwait = "nfs.read_await";
inline constexpr const char* kNfsWriteAwait = "nfs.write_await";
inline constexpr const char* kLustreReadMb = "lustre.read_mb";
inline constexpr const char* kLustreWriteMb = "lustre.write_mb";
inline constexpr const char* kGpuUtilisation = "gpu.utilisation";
inline constexpr const char* kGpuClock = "gpu.clock";
inline constexpr const char* kGpuMaxClock = "gpu.max_clock";
inline constexpr const char* kGpuTemperature = "gpu.temperature";
inline constexpr const char* kGpuThrottledPower = "gpu.throttled_power";
inline constexpr const char* kGpuThrottledThermal = "gpu.throttled_thermal";
inline constexpr const char* kGpuThrottledHardware = "gpu.throttled_hardware";
inline constexpr const char* kJobCpu = "job.cpu";  // cores; the device names the job
inline constexpr const char* kJobDiskMb = "job.disk_mb";
inline constexpr const char* kPerfEvents = "perf.events";  // a second; the device names the event
}  // namespace metric

}  // namespace laggard
