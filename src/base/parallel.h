#pragma once

#include <cstddef>
#include <functional>

namespace laggard {

/// The cores that this process may run on.
unsigned usable_cores();

/// Calls `work` with each index below `count`, in order of index, on up to `threads` threads (0: one a usable
/// core). Rethrows the first exception once all threads have stopped.
void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& work);

}  // namespace laggard
