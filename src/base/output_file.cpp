#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <random>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace laggard {
namespace {

/// The temporary files that a signal should remove. Fixed slots, since a handler may not lock or allocate.
std::array<std::atomic<const char*>, 16> uncommitted_files;

void replace_uncommitted(const char* old_path, const char* new_path) {
  for (auto& slot : uncommitted_files) {
    const char* expected = old_path;
    if (slot.compare_exchange_strong(expected, new_path)) return;
  }
}

void remove_uncommitted_and_die(int signal) {
  for (auto& slot : uncommitted_files) {
    if (const char* path = slot.load()) ::unlink(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path target) : target_(std::move(target)) {
  std::error_code error;
  if (target_.has_parent_path()) std::filesystem::create_directories(target_.parent_path(), error);
  if (error)
    throw Error(fmt::format("cannot create {}: {}", target_.parent_path().string(), error.message()));
  // Random, since process ids repeat across the hosts that share a folder.
  temporary_ = target_.parent_path() /
               fmt::format(".{}.{:08x}.tmp", target_.filename().string(), std::random_device()());
  descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail();
  replace_uncommitted(nullptr, temporary_.c_str());
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!committed_) ::unlink(temporary_.c_str());
  replace_uncommitted(temporary_.c_str(), nullptr);
}

void OutputFile::write(std::string_view bytes) {
  pending_ += bytes;
  if (pending_.size() >= 256 << 10) flush();
}

void OutputFile::flush() {
  for (std::string_view rest = pending_; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, rest.data(), rest.size()));
    if (count < 0) fail();
    rest.remove_prefix(count);
  }
  pending_.clear();
}

void OutputFile::finish() {
  if (descriptor_ < 0) return;
  flush();
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail();
  if (::close(std::exchange(descriptor_, -1)) != 0) fail();
}

void OutputFile::commit() {
  finish();
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  committed_ = true;
}

void OutputFile::fail() const {
  throw Error(fmt::format("cannot write {}: {}", target_.string(), std::generic_category().message(errno)));
}

void OutputFile::clean_up_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that the caller ignores (nohup) stays ignored.
    if (std::signal(signal, remove_uncommitted_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace laggard
