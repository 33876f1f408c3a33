#pragma once

#include "import/recording/process.h"

namespace laggard::recording {

/// The thread that marks steps or, failing that, the first one.
std::uint16_t training_thread(const Process& process);

/// The process's steps, numbered from 1, from the best kind of mark that it has.
std::vector<Step> derive_steps(const Process& process);

/// The events of a rank that this process trains: steps, periods, and only what has ended.
RankEvents as_rank(Process process);

/// Adds the spans of another process of the rank, as work beside its training loop.
void add_helper(RankEvents& rank, const Process& helper);

}  // namespace laggard::recording
