#include "import/io_trace/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "import/io_trace/call_table.h"
#include "import/io_trace/positions.h"
#include "import/io_trace/record_cursor.h"

namespace laggard {
namespace {

using preload::CallKind;

constexpr std::size_t kMostLanes = 1 << 16;

template <std::size_t Size>
std::string_view header_text(const char (&field)[Size]) {
  return {field, strnlen(field, Size)};
}

class TraceReader {
 public:
  TraceReader(const preload::TraceHeader& header, RankEvents& events)
      : header_(header), events_(events), table_(events) {}

  void read_block(std::uint32_t lane_id, std::string_view bytes) {
    if (lanes_.size() >= kMostLanes && !lanes_.contains(lane_id))
      throw Error("it has too many threads at once");
    LaneState& lane = lanes_[lane_id];
    try {
      RecordCursor cursor(bytes);
      for (std::uint8_t tag = cursor.tag(); tag != preload::tag::kEnd; tag = cursor.tag())
        read_record(tag, cursor, lane);
    } catch (const DamagedBlock&) {
      lane.thread = nullptr;  // what follows builds on what was lost
      ++damaged_blocks_;
    }
  }

  std::int64_t damaged_blocks() const { return damaged_blocks_; }

  std::vector<std::string> finish() {
    replay_file_uses(std::move(uses_), events_.io.calls);
    return table_.warnings();
  }

 private:
  struct ThreadState {
    std::uint16_t index = 0;
    Nanos sampled_at = kUnknownTime;
    Nanos on_cpu = 0;
    Nanos queued = 0;
    std::uint64_t major_faults = 0;
  };

  struct LaneState {
    ThreadState* thread = nullptr;
    Nanos time = 0;
    Nanos wall_offset = 0;
    std::string path;

    Nanos advance(Nanos step) {
      time = RecordCursor::bounded(time + step);
      if (time + wall_offset < 0) throw DamagedBlock();
      return RecordCursor::bounded(time + wall_offset);
    }
  };

  void read_record(std::uint8_t tag, RecordCursor& cursor, LaneState& lane) {
    if (tag == preload::tag::kThread) return read_thread(cursor, lane);
    if (lane.thread == nullptr) throw DamagedBlock();
    if (tag == preload::tag::kUsage) return read_usage(cursor, lane);
    const bool is_call =
        tag >= preload::tag::kFirstCall && tag < preload::tag::kFirstCall + preload::kCallCount;
    if (!is_call && tag != preload::tag::kName) throw DamagedBlock();
    read_call(tag, cursor, lane);
  }

  void read_thread(RecordCursor& cursor, LaneState& lane) {
    const auto id = static_cast<std::uint32_t>(cursor.varint());
    lane.time = cursor.time();
    lane.wall_offset = cursor.signed_time();
    lane.path.clear();
    const auto [place, is_new] = threads_.try_emplace(id);
    if (is_new)
      place->second.index =
          table_.add_thread(fmt::format("{} pid {} tid {}", header_text(header_.program), header_.pid, id));
    lane.thread = &place->second;
  }

  void read_usage(RecordCursor& cursor, LaneState& lane) {
    const Nanos step = cursor.signed_time();
    lane.wall_offset = RecordCursor::bounded(lane.wall_offset + cursor.signed_time());
    ThreadState& before = *lane.thread;
    const ThreadState now{before.index, lane.advance(step), cursor.time(), cursor.time(), cursor.varint()};
    if (now.sampled_at <= before.sampled_at) return;
    const bool continues =
        before.sampled_at != kUnknownTime && now.on_cpu >= before.on_cpu && now.queued >= before.queued;
    if (continues && events_.io.usage.size() < CallTable::kMostSingleCalls) {
      events_.io.usage.push_back({{before.sampled_at, now.sampled_at},
                                  now.on_cpu - before.on_cpu,
                                  now.queued - before.queued,
                                  static_cast<std::uint32_t>(now.major_faults - before.major_faults),
                                  now.index});
    }
    before = now;
  }

  NameId read_path(RecordCursor& cursor, LaneState& lane) {
    const std::uint64_t shared = cursor.varint();
    const std::string_view rest = cursor.text(cursor.varint());
    if (shared > lane.path.size() || shared + rest.size() > preload::kLongestPath) throw DamagedBlock();
    lane.path.resize(shared);
    return table_.intern_path(lane.path += rest);
  }

  void read_call(std::uint8_t tag, RecordCursor& cursor, LaneState& lane) {
    IoCall call{.start = lane.advance(cursor.signed_time()), .thread = lane.thread->index};
    call.end = lane.advance(cursor.time());
    const std::uint64_t file_and_flags = cursor.varint();
    const std::int64_t result = cursor.signed_number();
    call.size = cursor.optional_number();
    FileUse use{.file = file_and_flags / 4,
                .time = call.start - lane.wall_offset,
                .position = cursor.optional_number()};
    if ((file_and_flags & preload::kHasPath) != 0) {
      use.path = call.path = read_path(cursor, lane);
      use.effect = FileUse::Effect::opens;
    }
    if (tag != preload::tag::kName) {
      describe(tag - preload::tag::kFirstCall, result, call, use);
      if ((file_and_flags & preload::kContinuation) != 0) call.count = 0;
      if (!table_.add(call)) return;
      use.call = static_cast<std::uint32_t>(events_.io.calls.size() - 1);
    }
    if (use.file != 0 && uses_.size() < 2 * CallTable::kMostSingleCalls) uses_.push_back(use);
  }

  void describe(std::size_t code, std::int64_t result, IoCall& call, FileUse& use) {
    const CallKind kind = preload::kCalls[code].kind;
    call.call = name_of(code);
    call.kind = to_io_kind(kind);
    if (use.effect != FileUse::Effect::opens) call.offset = use.position;
    if (result < 0) {
      call.error =
          result > -IoCall::kUnknownError ? static_cast<std::uint8_t>(-result) : IoCall::kUnknownError;
    } else if (call.kind == IoKind::read || call.kind == IoKind::write) {
      call.bytes = result;
      if (call.offset < 0) use.effect = FileUse::Effect::advances;
      if (kind == CallKind::read_run || kind == CallKind::write_run)
        call.count = std::clamp<std::int64_t>(result, 1, UINT32_MAX);
    } else if (kind == CallKind::seek) {
      use.effect = FileUse::Effect::seeks;
    }
  }

  NameId name_of(std::size_t code) {
    if (names_[code] == 0) {
      std::string_view name = preload::kCalls[code].name;
      if (name.ends_with("_out")) name.remove_suffix(4);
      names_[code] = events_.names.intern(name);
    }
    return names_[code];
  }

  const preload::TraceHeader& header_;
  RankEvents& events_;
  CallTable table_;
  std::unordered_map<std::uint32_t, LaneState> lanes_;
  std::unordered_map<std::uint32_t, ThreadState> threads_;
  std::array<NameId, preload::kCallCount> names_{};
  std::vector<FileUse> uses_;
  std::int64_t damaged_blocks_ = 0;
};

preload::TraceHeader read_trace_header(ByteSource& source) {
  preload::TraceHeader header{};
  const std::string bytes = read_up_to(source, sizeof header);
  if (!bytes.starts_with(preload::kTraceMagic)) throw Error("it is not an I/O trace");
  std::memcpy(&header, bytes.data(), bytes.size());
  if (header.version > preload::kTraceVersion) {
    throw Error(fmt::format(
        "it is an I/O trace of version {}, and this Laggard reads up to version {}: use a newer Laggard",
        header.version, preload::kTraceVersion));
  }
  if (bytes.size() < sizeof header) throw Error("the I/O trace is cut off within its header");
  if (header.alignment == 0 || header.alignment > preload::kLargestBlock)
    throw Error("the I/O trace's header is damaged");
  return header;
}

/// Returns why the blocks ended early, if they did.
std::string read_blocks(ByteSource& source, const preload::TraceHeader& header, TraceReader& reader) {
  preload::BlockHeader block{};
  for (std::uint64_t offset = sizeof header;;) {
    offset += read_up_to(source, (header.alignment - offset % header.alignment) % header.alignment).size();
    const std::string head = read_up_to(source, sizeof block);
    if (head.empty()) return source.damage();
    if (head.size() < sizeof block) return "the I/O trace is cut off";
    std::memcpy(&block, head.data(), sizeof block);
    offset += sizeof block;
    if (block.length == 0) continue;
    if (block.length < sizeof block || block.length > preload::kLargestBlock)
      return "the I/O trace is damaged";
    const std::string bytes = read_up_to(source, block.length - sizeof block);
    reader.read_block(block.lane, bytes);
    if (bytes.size() < block.length - sizeof block) return "the I/O trace is cut off";
    offset += bytes.size();
  }
}

void take_identity(const preload::TraceHeader& header, RankInfo& info) {
  if (!info.rank) info.rank = std::max(header.rank, 0);
  if (!info.world_size && header.world_size > 0) info.world_size = header.world_size;
  if (info.host.empty()) info.host = header_text(header.host);
}

}  // namespace

std::vector<std::string> read_io_trace(ByteSource& source, RankEvents& events) {
  const preload::TraceHeader header = read_trace_header(source);
  take_identity(header, events.info);
  TraceReader reader(header, events);
  std::string early_end;
  try {
    early_end = read_blocks(source, header, reader);
  } catch (const Error&) {
    reader.finish();
    throw;
  }
  std::vector<std::string> warnings = reader.finish();
  if (!early_end.empty()) {
    warnings.push_back(early_end + "; the calls before that were read");
  } else if (reader.damaged_blocks() > 0) {
    warnings.push_back(fmt::format("calls were lost in {} of the I/O trace",
                                   count_of(reader.damaged_blocks(), "damaged block")));
  }
  if (header.dropped > 0) {
    warnings.push_back(fmt::format(
        "the tracer dropped {}, because the trace's disk was full or slow, or it reached LAGGARD_IO_MAX_MIB",
        count_of(static_cast<std::int64_t>(header.dropped), "call")));
  }
  return warnings;
}

}  // namespace laggard
