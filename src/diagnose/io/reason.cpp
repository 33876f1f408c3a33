#include "diagnose/io/reason.h"

namespace laggard {
namespace {

/// With loaders seen for less of the wait than this, the data comes from somewhere that is not traced.
constexpr double kLeastCoverage = 0.25;
/// Storage is to blame above this share of the loaders' time, and cleared below the next.
constexpr double kStorageShare = 0.5;
constexpr double kMinorShare = 0.3;
/// At this many calls a second, the code around each call costs as much as the call.
constexpr double kHammeringRate = 50'000;
constexpr double kLeastHammeringShare = 0.1;
constexpr double kManyReadsPerStep = 32;
/// Any read from a disk or a server may take this long. One that takes longer is slow, however small.
constexpr double kSlowestOrdinaryRead = 10 * kMillisecond;
constexpr double kPeerFactor = 3;
constexpr double kManyFaultsPerSecond = 100;

double per_second(double count, Nanos time) {
  return time > 0 ? count / to_seconds(time) : 0;
}

InputReason storage_reason(const Loading& slow, const Loading& peers) {
  const LoaderTime& time = slow.time;
  if (time.metadata > time.reading) return InputReason::metadata;
  const bool small = slow.bytes_read && time.small_reading > time.reading / 2;
  const bool many = static_cast<double>(slow.reads) >= kManyReadsPerStep * static_cast<double>(slow.steps);
  const bool each_is_slow = slow.read_latency > kSlowestOrdinaryRead || peers_read_faster(slow, peers);
  return small && many && !each_is_slow ? InputReason::small_reads : InputReason::slow_storage;
}

}  // namespace

bool peers_read_faster(const Loading& slow, const Loading& peers) {
  if (!slow.read_latency || !peers.read_latency || !slow.mean_read() || !peers.mean_read()) return false;
  return *slow.read_latency > kPeerFactor * *peers.read_latency && *slow.mean_read() < 2 * *peers.mean_read();
}

InputReason judge_loading(const Loading& slow, const Loading& peers) {
  const LoaderTime& time = slow.time;
  if (share_of(time.active, time.wait) < kLeastCoverage) return InputReason::unknown;
  const double in_calls = share_of(time.reading + time.metadata, time.active);
  const double in_flight = share_of(time.in_flight, time.wait);
  const bool sampled = share_of(time.sampled, time.active) >= kLeastCoverage;
  const double runnable = share_of(time.runnable, time.sampled);
  // Idle threads of a large pool dilute every share, so reading is also weighed against running.
  const bool others_idle = sampled && in_flight > kStorageShare && in_calls > runnable / 2;
  const bool hammering =
      in_calls > kLeastHammeringShare &&
      per_second(static_cast<double>(slow.reads + slow.metadata_calls), time.active) > kHammeringRate;
  if (in_calls > kStorageShare || others_idle || hammering) return storage_reason(slow, peers);

  if (!sampled)
    return in_calls < kMinorShare && !slow.maps_files ? InputReason::decoding : InputReason::unknown;
  // Reads from the page cache run on the CPU too.
  const double working = runnable - in_calls;
  const double loaders = share_of(time.active, time.wait);
  const bool faults =
      slow.maps_files && per_second(time.major_faults, time.sampled) > kManyFaultsPerSecond / loaders;
  if (faults && working < kStorageShare) return InputReason::mapped_reads;
  if (working > in_calls && working * loaders > kMinorShare) return InputReason::decoding;
  return in_flight < kMinorShare ? InputReason::not_storage : InputReason::unknown;
}

}  // namespace laggard
