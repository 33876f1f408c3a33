#include "model/io.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace laggard {
namespace {

std::uint16_t io_bucket_index(std::int64_t value) {
  const auto magnitude = static_cast<std::uint64_t>(std::max<std::int64_t>(value, 0));
  const int shift = std::max(static_cast<int>(std::bit_width(magnitude)) - 4, 0);
  return static_cast<std::uint16_t>(shift * 8 + (magnitude >> shift));
}

void add_io_bucket(std::vector<IoHistogram::Bucket>& buckets, const IoHistogram::Bucket& more) {
  const auto place = std::ranges::lower_bound(buckets, more.index, {}, &IoHistogram::Bucket::index);
  if (place == buckets.end() || place->index != more.index) {
    buckets.insert(place, more);
    return;
  }
  place->sum += more.sum;
  place->count += more.count;
}

}  // namespace

void IoHistogram::add(std::int64_t value, std::int64_t count) {
  if (count <= 0) return;
  add_io_bucket(buckets,
                {static_cast<double>(value) * static_cast<double>(count), count, io_bucket_index(value)});
}

void IoHistogram::merge(const IoHistogram& other) {
  for (const Bucket& bucket : other.buckets) add_io_bucket(buckets, bucket);
}

std::optional<double> IoHistogram::quantile(double fraction) const {
  std::int64_t total = 0;
  for (const Bucket& bucket : buckets) total += bucket.count;
  auto remaining = static_cast<std::int64_t>(std::ceil(fraction * static_cast<double>(total)));
  for (const Bucket& bucket : buckets) {
    remaining -= bucket.count;
    if (remaining <= 0) return bucket.sum / static_cast<double>(bucket.count);
  }
  return std::nullopt;
}

void IoTotal::add(const IoCall& call) {
  const Nanos length = call.end - call.start;
  const std::int64_t shares = std::max<std::int64_t>(call.count, 1);
  calls += call.count;
  time += length;
  longest = std::max(longest, length / shares);
  latency.add(length / shares, call.count);
  if (call.error != 0) {
    failed += call.count;
  } else if (call.kind == IoKind::read || call.kind == IoKind::write) {
    (call.kind == IoKind::read ? bytes_read : bytes_written) += call.bytes;
    sizes.add(call.bytes / shares, call.count);
  }
}

void IoTotal::merge(const IoTotal& other) {
  calls += other.calls;
  failed += other.failed;
  bytes_read += other.bytes_read;
  bytes_written += other.bytes_written;
  time += other.time;
  longest = std::max(longest, other.longest);
  latency.merge(other.latency);
  sizes.merge(other.sizes);
}

LoaderTime& LoaderTime::operator+=(const LoaderTime& other) {
  wait += other.wait;
  in_flight += other.in_flight;
  active += other.active;
  reading += other.reading;
  small_reading += other.small_reading;
  metadata += other.metadata;
  sampled += other.sampled;
  runnable += other.runnable;
  queued += other.queued;
  major_faults += other.major_faults;
  return *this;
}

}  // namespace laggard
