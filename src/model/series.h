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
};

/// MB is 2^20 bytes, as in iostat.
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
}  // namespace metric

}  // namespace laggard
