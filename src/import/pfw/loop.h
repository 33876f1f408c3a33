#pragma once

#include <span>

#include "import/pfw/roles.h"
#include "model/events.h"

namespace laggard {

/// Finds the training loop in the last spans of `events`, which have these roles: sets their kinds, and adds
/// steps, periods and collectives.
void reconstruct_loop(std::span<const PfwRole> roles, RankEvents& events);

}  // namespace laggard
