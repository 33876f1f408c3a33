#pragma once

#include "model/analysis.h"

namespace laggard {

/// Gives each input finding its reason, evidence and advice from the ranks' I/O calls and their hosts' disks.
void diagnose_io(Analysis& analysis);

}  // namespace laggard
