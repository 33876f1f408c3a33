#pragma once

#include <cstdint>
#include <string_view>

namespace laggard {

/// What an application's span is to its training loop.
enum class PfwRole : std::uint8_t {
  none,
  fetch,  ///< The loop waits for a batch.
  body,   ///< From receiving a batch to asking for the next.
  item,   ///< Loading one sample, in the loop's thread or in a worker.
  compute,
  checkpoint,
  collective,
  step,
  epoch,
  evaluation,
  dlio_epoch,  ///< DLIO's loop over one epoch's batches, whose layout is known.
  dlio_evaluation,
};

/// Knows DLIO's names, those of DFTracer's `ai` module, and what users commonly call things.
PfwRole classify_pfw_span(std::string_view category, std::string_view name);

}  // namespace laggard
