#pragma once

#include "model/series.h"

namespace laggard::monitor {

struct Unit {
  /// As in Series::unit.
  const char* text;
  /// Converts to the base unit that Prometheus asks for.
  double to_base = 1;
};

inline constexpr double kBytesInMb = 1 << 20;

inline constexpr Unit kCount{""};
inline constexpr Unit kRunningTotal{"total"};
inline constexpr Unit kPercent{"%", 0.01};
inline constexpr Unit kPerSecond{"1/s"};
inline constexpr Unit kMb{"MB", kBytesInMb};
inline constexpr Unit kMbPerSecond{"MB/s", kBytesInMb};
inline constexpr Unit kSeconds{"s"};
inline constexpr Unit kMilliseconds{"ms", 1e-3};
inline constexpr Unit kCores{"cores"};
inline constexpr Unit kWatts{"W"};
inline constexpr Unit kCelsius{"C"};
inline constexpr Unit kMegahertz{"MHz", 1e6};

/// Something that is measured. Its address is its identity.
struct Metric {
  /// As in Series::metric.
  const char* name;
  const Unit& unit;
  /// The name in Prometheus and OTLP, after "laggard_".
  const char* exported;
  const char* help;
  /// For a rate, the exported name of its running total.
  const char* total = nullptr;
  /// Whether its samples go into a digest, so that reports have quantiles.
  bool bursts = false;
};

// clang-format off

// CPU and memory
inline constexpr Metric kUptime{"uptime", kSeconds, "uptime_seconds",
    "Time since the node booted"};
inline constexpr Metric kCpuBusy{"cpu.busy", kPercent, "cpu_busy_ratio",
    "CPU time that is neither idle nor waiting for I/O", nullptr, true};
inline constexpr Metric kCpuUser{metric::kCpuUser, kPercent, "cpu_user_ratio",
    "CPU time in user code, with nice and guests", nullptr, true};
inline constexpr Metric kCpuSystem{metric::kCpuSystem, kPercent, "cpu_system_ratio",
    "CPU time in the kernel, with interrupts", nullptr, true};
inline constexpr Metric kCpuIowait{metric::kCpuIowait, kPercent, "cpu_iowait_ratio",
    "CPU time idle with I/O outstanding", nullptr, true};
inline constexpr Metric kCpuSteal{metric::kCpuSteal, kPercent, "cpu_steal_ratio",
    "CPU time taken by the hypervisor", nullptr, true};
inline constexpr Metric kCpuIdle{metric::kCpuIdle, kPercent, "cpu_idle_ratio",
    "CPU time idle"};
inline constexpr Metric kCpuRunnable{"cpu.runnable", kCount, "cpu_runnable_threads",
    "Threads that run or wait for a CPU", nullptr, true};
inline constexpr Metric kContextSwitches{"cpu.context_switches", kPerSecond, "cpu_context_switches_per_second",
    "Context switches", "cpu_context_switches_total"};
inline constexpr Metric kMemoryUsed{metric::kMemoryUsed, kPercent, "memory_used_ratio",
    "Memory that is not available to new work", nullptr, true};
inline constexpr Metric kMemoryAvailable{"memory.available", kMb, "memory_available_bytes",
    "Memory available without swapping"};
inline constexpr Metric kMemoryCached{"memory.cached", kMb, "memory_cached_bytes",
    "The page cache"};
inline constexpr Metric kMemoryDirty{"memory.dirty", kMb, "memory_dirty_bytes",
    "Memory waiting to be written to storage"};
inline constexpr Metric kSwapUsed{"memory.swap_used", kMb, "memory_swap_used_bytes",
    "Swap in use"};
inline constexpr Metric kPressureCpu{metric::kPressureCpu, kPercent, "pressure_cpu_ratio",
    "Time in which some thread waited for a CPU", nullptr, true};
inline constexpr Metric kPressureMemory{metric::kPressureMemory, kPercent, "pressure_memory_ratio",
    "Time in which some thread waited for memory", nullptr, true};
inline constexpr Metric kPressureIo{metric::kPressureIo, kPercent, "pressure_io_ratio",
    "Time in which some thread waited for I/O", nullptr, true};
inline constexpr Metric kPressureMemoryFull{"pressure.memory_full", kPercent, "pressure_memory_full_ratio",
    "Time in which all working threads waited for memory"};
inline constexpr Metric kPressureIoFull{"pressure.io_full", kPercent, "pressure_io_full_ratio",
    "Time in which all working threads waited for I/O"};

// Storage
inline constexpr Metric kDiskRead{metric::kDiskReadMb, kMbPerSecond, "disk_read_bytes_per_second",
    "Data read from the disk", "disk_read_bytes_total", true};
inline constexpr Metric kDiskWrite{metric::kDiskWriteMb, kMbPerSecond, "disk_written_bytes_per_second",
    "Data written to the disk", "disk_written_bytes_total", true};
inline constexpr Metric kDiskReads{metric::kDiskReads, kPerSecond, "disk_reads_per_second",
    "Completed reads", "disk_reads_total", true};
inline constexpr Metric kDiskWrites{metric::kDiskWrites, kPerSecond, "disk_writes_per_second",
    "Completed writes", "disk_writes_total", true};
inline constexpr Metric kDiskReadAwait{metric::kDiskReadAwait, kMilliseconds, "disk_read_wait_seconds",
    "Time a read takes, with queueing", nullptr, true};
inline constexpr Metric kDiskWriteAwait{metric::kDiskWriteAwait, kMilliseconds, "disk_write_wait_seconds",
    "Time a write takes, with queueing", nullptr, true};
inline constexpr Metric kDiskQueue{metric::kDiskQueue, kCount, "disk_queued_requests",
    "Requests queued or in service", nullptr, true};
inline constexpr Metric kDiskUtilisation{metric::kDiskUtilisation, kPercent, "disk_utilisation_ratio",
    "Time with a request in service", nullptr, true};
inline constexpr Metric kNfsRead{metric::kNfsReadMb, kMbPerSecond, "nfs_read_bytes_per_second",
    "Data read from the NFS server", "nfs_read_bytes_total", true};
inline constexpr Metric kNfsWrite{metric::kNfsWriteMb, kMbPerSecond, "nfs_written_bytes_per_second",
    "Data written to the NFS server", "nfs_written_bytes_total", true};
inline constexpr Metric kNfsReadAwait{metric::kNfsReadAwait, kMilliseconds, "nfs_read_wait_seconds",
    "Time an NFS read takes, with queueing", nullptr, true};
inline constexpr Metric kNfsWriteAwait{metric::kNfsWriteAwait, kMilliseconds, "nfs_write_wait_seconds",
    "Time an NFS write takes, with queueing", nullptr, true};
inline constexpr Metric kNfsMetadata{"nfs.metadata", kPerSecond, "nfs_metadata_requests_per_second",
    "NFS requests other than reads, writes and commits", "nfs_metadata_requests_total"};
inline constexpr Metric kNfsRetransmissions{"nfs.retransmissions", kPerSecond, "nfs_retransmissions_per_second",
    "NFS requests sent again", "nfs_retransmissions_total"};
inline constexpr Metric kLustreRead{metric::kLustreReadMb, kMbPerSecond, "lustre_read_bytes_per_second",
    "Data read through the Lustre client", "lustre_read_bytes_total", true};
inline constexpr Metric kLustreWrite{metric::kLustreWriteMb, kMbPerSecond, "lustre_written_bytes_per_second",
    "Data written through the Lustre client", "lustre_written_bytes_total", true};
inline constexpr Metric kLustreReads{"lustre.reads", kPerSecond, "lustre_reads_per_second",
    "Lustre read calls", "lustre_reads_total"};
inline constexpr Metric kLustreWrites{"lustre.writes", kPerSecond, "lustre_writes_per_second",
    "Lustre write calls", "lustre_writes_total"};
inline constexpr Metric kLustreMetadata{"lustre.metadata", kPerSecond, "lustre_metadata_calls_per_second",
    "Lustre open, close, stat and folder calls", "lustre_metadata_calls_total"};

// Links
inline constexpr Metric kNetworkReceive{metric::kNetworkReceiveMb, kMbPerSecond, "network_received_bytes_per_second",
    "Data received", "network_received_bytes_total", true};
inline constexpr Metric kNetworkTransmit{metric::kNetworkTransmitMb, kMbPerSecond, "network_transmitted_bytes_per_second",
    "Data sent", "network_transmitted_bytes_total", true};
inline constexpr Metric kNetworkReceivePackets{"network.receive_packets", kPerSecond, "network_received_packets_per_second",
    "Packets received", "network_received_packets_total"};
inline constexpr Metric kNetworkTransmitPackets{"network.transmit_packets", kPerSecond, "network_transmitted_packets_per_second",
    "Packets sent", "network_transmitted_packets_total"};
inline constexpr Metric kNetworkErrors{metric::kNetworkErrors, kPerSecond, "network_errors_per_second",
    "Receive and transmit errors", "network_errors_total"};
inline constexpr Metric kNetworkDrops{"network.drops", kPerSecond, "network_dropped_packets_per_second",
    "Packets dropped in either direction", "network_dropped_packets_total"};
inline constexpr Metric kNetworkUtilisation{metric::kNetworkUtilisation, kPercent, "network_utilisation_ratio",
    "The busier direction's share of the link's speed", nullptr, true};
inline constexpr Metric kInfinibandReceive{metric::kInfinibandReceiveMb, kMbPerSecond, "infiniband_received_bytes_per_second",
    "Data received by the RDMA port", "infiniband_received_bytes_total", true};
inline constexpr Metric kInfinibandTransmit{metric::kInfinibandTransmitMb, kMbPerSecond, "infiniband_transmitted_bytes_per_second",
    "Data sent by the RDMA port", "infiniband_transmitted_bytes_total", true};
inline constexpr Metric kInfinibandUtilisation{metric::kInfinibandUtilisation, kPercent, "infiniband_utilisation_ratio",
    "The busier direction's share of the port's rate", nullptr, true};
inline constexpr Metric kInfinibandErrors{metric::kInfinibandErrors, kPerSecond, "infiniband_errors_per_second",
    "Symbol and receive errors, discards and link failures", "infiniband_errors_total"};
inline constexpr Metric kInfinibandWait{"infiniband.transmit_wait", kPerSecond, "infiniband_transmit_wait_ticks_per_second",
    "Ticks in which the port had data but could not send", "infiniband_transmit_wait_ticks_total"};
inline constexpr Metric kInfinibandActive{"infiniband.active", kCount, "infiniband_active",
    "1 while the port is active"};

// CPU counters
inline constexpr Metric kPerfEvents{metric::kPerfEvents, kPerSecond, "perf_events_per_second",
    "Events on all CPUs, scaled for multiplexing", "perf_events_total", true};
inline constexpr Metric kPerfIpc{"perf.ipc", kCount, "perf_instructions_per_cycle",
    "Instructions a cycle", nullptr, true};
inline constexpr Metric kPerfCounted{"perf.counted", kPercent, "perf_counted_ratio",
    "Time for which the event had a counter"};
inline constexpr Metric kCgroupEvents{"cgroup.events", kPerSecond, "cgroup_perf_events_per_second",
    "Events in the cgroup, scaled for multiplexing", "cgroup_perf_events_total", true};
inline constexpr Metric kCgroupIpc{"cgroup.ipc", kCount, "cgroup_perf_instructions_per_cycle",
    "Instructions a cycle in the cgroup", nullptr, true};

// GPUs
inline constexpr Metric kGpuInfo{"gpu.info", kCount, "gpu_info",
    "1 for a GPU that answers, else 0; with its model"};
inline constexpr Metric kGpuUtilisation{metric::kGpuUtilisation, kPercent, "gpu_utilisation_ratio",
    "Time with a kernel running", nullptr, true};
inline constexpr Metric kGpuMemoryBusy{"gpu.memory_busy", kPercent, "gpu_memory_busy_ratio",
    "Time with GPU memory being read or written"};
inline constexpr Metric kGpuMemoryUsed{"gpu.memory_used", kMb, "gpu_memory_used_bytes",
    "GPU memory in use"};
inline constexpr Metric kGpuMemorySize{"gpu.memory_size", kMb, "gpu_memory_size_bytes",
    "GPU memory installed"};
inline constexpr Metric kGpuPower{"gpu.power", kWatts, "gpu_power_watts",
    "Power drawn", "gpu_energy_joules_total", true};
inline constexpr Metric kGpuPowerLimit{"gpu.power_limit", kWatts, "gpu_power_limit_watts",
    "The power limit in force"};
inline constexpr Metric kGpuTemperature{metric::kGpuTemperature, kCelsius, "gpu_temperature_celsius",
    "Temperature of the die"};
inline constexpr Metric kGpuClock{metric::kGpuClock, kMegahertz, "gpu_sm_clock_hertz",
    "SM clock", nullptr, true};
inline constexpr Metric kGpuMaxClock{metric::kGpuMaxClock, kMegahertz, "gpu_sm_max_clock_hertz",
    "Highest SM clock of this model"};
inline constexpr Metric kGpuMemoryClock{"gpu.memory_clock", kMegahertz, "gpu_memory_clock_hertz",
    "Memory clock"};
inline constexpr Metric kGpuThrottledPower{metric::kGpuThrottledPower, kPercent, "gpu_throttled_power_ratio",
    "Time slowed by the power limit"};
inline constexpr Metric kGpuThrottledThermal{metric::kGpuThrottledThermal, kPercent, "gpu_throttled_thermal_ratio",
    "Time slowed by heat"};
inline constexpr Metric kGpuThrottledHardware{metric::kGpuThrottledHardware, kPercent, "gpu_throttled_hardware_ratio",
    "Time slowed by a hardware slowdown or power brake"};
inline constexpr Metric kGpuThrottledSetting{"gpu.throttled_setting", kPercent, "gpu_throttled_setting_ratio",
    "Time held back by a clock setting or sync boost"};
inline constexpr Metric kGpuEngineActive{"gpu.engine_active", kPercent, "gpu_engine_active_ratio",
    "Time with the graphics or compute engine active"};
inline constexpr Metric kGpuSmActive{"gpu.sm_active", kPercent, "gpu_sm_active_ratio",
    "SMs with a warp resident", nullptr, true};
inline constexpr Metric kGpuSmOccupancy{"gpu.sm_occupancy", kPercent, "gpu_sm_occupancy_ratio",
    "Resident warps, of the most that fit"};
inline constexpr Metric kGpuTensorActive{"gpu.tensor_active", kPercent, "gpu_tensor_active_ratio",
    "Cycles with the tensor pipes active", nullptr, true};
inline constexpr Metric kGpuDramActive{"gpu.dram_active", kPercent, "gpu_dram_active_ratio",
    "GPU memory bandwidth in use", nullptr, true};
inline constexpr Metric kGpuFp64Active{"gpu.fp64_active", kPercent, "gpu_fp64_active_ratio",
    "Cycles with the FP64 pipes active"};
inline constexpr Metric kGpuFp32Active{"gpu.fp32_active", kPercent, "gpu_fp32_active_ratio",
    "Cycles with the FP32 pipes active"};
inline constexpr Metric kGpuFp16Active{"gpu.fp16_active", kPercent, "gpu_fp16_active_ratio",
    "Cycles with the FP16 pipes active"};
inline constexpr Metric kGpuPcieTransmit{"gpu.pcie_transmit_mb", kMbPerSecond, "gpu_pcie_transmitted_bytes_per_second",
    "Data sent over PCIe", "gpu_pcie_transmitted_bytes_total", true};
inline constexpr Metric kGpuPcieReceive{"gpu.pcie_receive_mb", kMbPerSecond, "gpu_pcie_received_bytes_per_second",
    "Data received over PCIe", "gpu_pcie_received_bytes_total", true};
inline constexpr Metric kGpuNvlinkTransmit{"gpu.nvlink_transmit_mb", kMbPerSecond, "gpu_nvlink_transmitted_bytes_per_second",
    "Data sent over NVLink", "gpu_nvlink_transmitted_bytes_total", true};
inline constexpr Metric kGpuNvlinkReceive{"gpu.nvlink_receive_mb", kMbPerSecond, "gpu_nvlink_received_bytes_per_second",
    "Data received over NVLink", "gpu_nvlink_received_bytes_total", true};

// Jobs
inline constexpr Metric kJobCpu{metric::kJobCpu, kCores, "job_cpu_cores",
    "CPU used by the job", "job_cpu_seconds_total"};
inline constexpr Metric kJobMemory{"job.memory", kMb, "job_memory_resident_bytes",
    "Resident memory, summed over the job's processes"};
inline constexpr Metric kJobDisk{metric::kJobDiskMb, kMbPerSecond, "job_disk_bytes_per_second",
    "Data that the job read from and wrote to storage", "job_disk_bytes_total"};
inline constexpr Metric kJobProcesses{"job.processes", kCount, "job_processes",
    "Processes of the job"};
inline constexpr Metric kJobGpuAllocated{"job.gpu_allocated", kCount, "job_gpu_allocated",
    "1 for each GPU that Slurm gave the job"};
inline constexpr Metric kJobGpuProcesses{"job.gpu_processes", kCount, "job_gpu_processes",
    "Processes of the job that have the GPU open"};
inline constexpr Metric kJobGpuMemory{"job.gpu_memory", kMb, "job_gpu_memory_bytes",
    "GPU memory held by the job"};

// The daemon itself
inline constexpr Metric kCollectorUp{"daemon.collector_up", kCount, "collector_up",
    "1 if the collector works, else 0 with the reason"};
inline constexpr Metric kSinkUp{"daemon.sink_up", kCount, "sink_up",
    "1 if the sink's last write worked, else 0 with the reason"};
inline constexpr Metric kDroppedReports{"daemon.dropped_reports", kRunningTotal, "sink_dropped_reports_total",
    "Reports that the sink lost"};
inline constexpr Metric kDroppedReadings{"daemon.dropped_readings", kRunningTotal, "dropped_readings_total",
    "Readings dropped at the limit on series"};
inline constexpr Metric kSampleInterval{"daemon.sample_interval", kSeconds, "sample_interval_seconds",
    "The sample interval in force"};
// clang-format on

}  // namespace laggard::monitor
