#include "diagnose/match/match.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/match/align_steps.h"
#include "diagnose/match/clocks.h"
#include "diagnose/match/groups.h"
#include "diagnose/match/point_to_point.h"
#include "diagnose/match/split.h"
#include "diagnose/match/stages.h"

namespace laggard {

void match_ranks(Analysis& analysis) {
  analysis.ranks.resize(analysis.capture.ranks.size());
  for (const RankSummary& rank : analysis.capture.ranks)
    analysis.matching.match_of.emplace_back(rank.collectives.size(), kUnmatched);

  align_steps(analysis);
  match_groups(analysis.capture, analysis.matching);
  match_known_peers(analysis.capture, analysis.matching);
  align_clocks(analysis);
  match_unknown_peers(analysis);
  split_communication(analysis);
  infer_pipeline_stages(analysis);

  const std::vector<Match>& matches = analysis.matching.matches;
  if (const auto uncertain = std::ranges::count(matches, false, &Match::certain); uncertain > 0) {
    analysis.notes.push_back(
        fmt::format("{} of {} matches between the ranks' collectives are uncertain: the trace does not "
                    "number them, and their "
                    "order and times do not confirm each other.",
                    uncertain, matches.size()));
  }
}

}  // namespace laggard
