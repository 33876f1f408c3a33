#include "monitor/trace/trace_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/output_file.h"
#include "base/text.h"

namespace laggard::monitor {
namespace {

constexpr off_t kTraceChunk = 1 << 20;

std::string read_chunk(int file, off_t offset, const std::string& name) {
  std::string chunk(kTraceChunk, '\0');
  const ssize_t got = pread(file, chunk.data(), chunk.size(), offset);
  if (got < 0) throw system_failure("cannot read " + name);
  chunk.resize(got);
  return chunk;
}

std::string rank_field(const Target& target) {
  const std::string size = target.world_size ? fmt::format(R"(, "world_size": {})", *target.world_size) : "";
  return fmt::format(R"("distributedInfo": {{"rank": {}{}}},)", target.rank, size);
}

}  // namespace

TraceFile::TraceFile(Target target, const std::string& stem)
    : target_(std::move(target)),
      stem_(stem),
      name_(fmt::format("{}_{}.json", stem, target_.trainer.poll.inner_pid)) {
  for (const std::string& root : {fmt::format("/proc/{}/root", target_.trainer.pid), std::string()}) {
    if (!source_)
      source_ = Descriptor(open((root + target_.trace_folder).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  }
  if (!source_) {
    throw system_failure(
        fmt::format("process {} cannot write traces to {}", target_.trainer.pid, target_.trace_folder));
  }
}

bool TraceFile::collect(const std::filesystem::path& folder) const {
  const Descriptor file(openat(source_.get(), name_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == ENOENT) return false;
  if (!file) throw system_failure("cannot open " + expected_path());
  // Root may be reading from a folder that others can write.
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != target_.trainer.uid) {
    throw Error(expected_path() + " is not a plain file of the job's user");
  }
  std::string chunk = read_chunk(file.get(), 0, expected_path());
  auto offset = static_cast<off_t>(chunk.size());
  const std::string tail =
      read_chunk(file.get(), std::max<off_t>(status.st_size - kTraceChunk, 0), expected_path());
  const bool has_rank = contains(chunk, "\"distributedInfo\"") || contains(tail, "\"distributedInfo\"");
  if (const std::size_t brace = chunk.find('{'); !has_rank && brace != std::string::npos) {
    chunk.insert(brace + 1, rank_field(target_));
  }
  OutputFile copy(folder / fmt::format("rank{}.pt.trace.json", target_.rank));
  for (; !chunk.empty(); offset += static_cast<off_t>(chunk.size())) {
    copy.write(chunk);
    chunk = read_chunk(file.get(), offset, expected_path());
  }
  copy.commit();
  unlinkat(source_.get(), name_.c_str(), 0);
  return true;
}

}  // namespace laggard::monitor
