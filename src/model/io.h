#pragma once

#include <cstdint>
#include <vector>

#include "base/string_pool.h"
#include "base/time.h"

namespace laggard {

/// One POSIX or STDIO call. Names are in RankEvents::names.
struct IoCall {
  Nanos start = 0;
  Nanos end = 0;
  /// Bytes moved.
  std::int64_t bytes = 0;
  NameId call = 0;
  NameId path = 0;
  /// An index into RankEvents::threads.
  std::uint16_t thread = 0;
};

struct IoEvents {
  std::vector<IoCall> calls;

  bool empty() const { return calls.empty(); }
};

struct IoSummary {
  std::int64_t calls = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
};

}  // namespace laggard
