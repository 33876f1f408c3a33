#include "import/io_trace/call_table.h"

#include <fmt/format.h>

#include "base/error.h"

namespace laggard {
namespace {

constexpr std::size_t kMostPathBytes = 1 << 30;
/// 64 PiB, or two years: far past any real file, and small enough for sums over files to fit.
constexpr std::int64_t kLargestTotal = std::int64_t{1} << 56;

}  // namespace

IoKind to_io_kind(preload::CallKind kind) {
  using enum preload::CallKind;
  switch (kind) {
    case read:
    case read_run:
      return IoKind::read;
    case write:
    case write_run:
      return IoKind::write;
    case sync:
      return IoKind::sync;
    case map:
      return IoKind::map;
    case metadata:
      return IoKind::metadata;
    default:
      return IoKind::other;
  }
}

std::uint16_t CallTable::add_thread(std::string name) {
  if (events_.threads.size() >= UINT16_MAX) return UINT16_MAX;
  events_.threads.push_back(std::move(name));
  return static_cast<std::uint16_t>(events_.threads.size() - 1);
}

NameId CallTable::intern_path(std::string_view path) {
  if (is_full() || path_bytes_ > kMostPathBytes) return 0;
  const std::size_t names_before = events_.names.size();
  const NameId id = events_.names.intern(path);
  if (events_.names.size() > names_before) path_bytes_ += path.size() + sizeof(std::string);
  return id;
}

bool CallTable::add(IoCall call) {
  if (call.bytes > kLargestTotal - total_bytes_ || call.end - call.start > kLargestTotal - total_time_) {
    throw Error("its calls add up to more bytes or time than any real trace; the rest was not read");
  }
  total_bytes_ += call.bytes;
  total_time_ += call.end - call.start;
  if (is_full()) {
    add_to_sum(call);
    return false;
  }
  events_.io.calls.push_back(call);
  return true;
}

void CallTable::add_to_sum(IoCall call) {
  std::vector<IoCall>& calls = events_.io.calls;
  const std::uint64_t key = std::uint64_t{call.call} << 32 | std::uint64_t{call.thread} << 16 |
                            static_cast<std::uint64_t>(call.kind) << 8 | call.error;
  const auto [latest, is_first] = sums_.try_emplace(key, calls.size());
  if (!is_first) {
    IoCall& sum = calls[latest->second];
    if (call.start >= sum.start && call.start - sum.start < kSummedInterval &&
        call.count <= UINT32_MAX - sum.count) {
      sum.end += call.end - call.start;
      sum.bytes += call.bytes;
      sum.count += call.count;
      return;
    }
  }
  if (calls.size() >= 2 * most_single_calls_) {
    throw Error(fmt::format("the rank has more than {} I/O calls even after summing; the rest was not read",
                            calls.size()));
  }
  latest->second = calls.size();
  call.path = 0;
  call.size = call.offset = -1;
  calls.push_back(call);
}

std::vector<std::string> CallTable::warnings() const {
  if (!sums_.empty()) {
    return {
        fmt::format("the rank has more than {} I/O calls; later ones count in full, but without their paths",
                    most_single_calls_)};
  }
  if (path_bytes_ > kMostPathBytes)
    return {"its paths take more than 1 GiB; later calls count without their paths"};
  return {};
}

}  // namespace laggard
