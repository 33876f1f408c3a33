#pragma once

#include <optional>

#include "model/capture.h"

namespace laggard {

/// The totals of all ranks as one summary, without steps, slices or counts of files. Empty if no call was
/// traced.
std::optional<IoSummary> sum_job_io(const Capture& capture);

inline std::optional<std::int64_t> known_bytes(const IoSummary& summary, std::int64_t bytes) {
  return summary.bytes_known ? std::optional(bytes) : std::nullopt;
}

/// A quantile as a whole number.
std::optional<std::int64_t> io_quantile(const IoHistogram& histogram, double fraction);

}  // namespace laggard
