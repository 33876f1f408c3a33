#pragma once

#include <cstdint>
#include <vector>

#include "model/io.h"

namespace laggard {

/// A record that concerns an open file. The tracer gives a file's path once and an offset only where the call
/// had one; the rest follows from replaying these in order of time.
struct FileUse {
  enum class Effect : std::uint8_t { none, opens, advances, seeks };
  static constexpr std::uint32_t kNoCall = UINT32_MAX;

  std::uint64_t file = 0;
  /// On the monotonic clock.
  Nanos time = 0;
  /// After an open or a seek; -1 if unknown.
  std::int64_t position = -1;
  NameId path = 0;
  /// An index into the rank's calls.
  std::uint32_t call = kNoCall;
  Effect effect = Effect::none;
};

/// Fills in the calls' paths and offsets.
void replay_file_uses(std::vector<FileUse> uses, std::vector<IoCall>& calls);

}  // namespace laggard
