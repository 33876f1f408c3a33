#pragma once

#include <cstdint>

#include "diagnose/io/loading.h"

namespace laggard {

enum class InputReason : std::uint8_t {
  unknown,
  slow_storage,
  small_reads,
  metadata,
  mapped_reads,
  decoding,
  not_storage
};

/// Why the loaders in `slow` fell behind. `peers` are those of the ranks that kept up, if any did.
InputReason judge_loading(const Loading& slow, const Loading& peers);

/// Whether reads of about the same size are several times faster on the peers.
bool peers_read_faster(const Loading& slow, const Loading& peers);

inline double share_of(Nanos part, Nanos whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace laggard
