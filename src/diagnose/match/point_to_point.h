#pragma once

#include "model/analysis.h"

namespace laggard {

/// Matches sends with receives where the trace names the peer.
void match_known_peers(const Capture& capture, Matching& matching);

/// Matches the other sends and receives by their ends, on aligned clocks. Such matches are uncertain.
void match_unknown_peers(Analysis& analysis);

}  // namespace laggard
