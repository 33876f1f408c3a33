#include "diagnose/diagnose.h"

#if __has_include("diagnose/hang/hang.h")
#include "diagnose/hang/hang.h"
#endif
#if __has_include("diagnose/stages/stages.h")
#include "diagnose/stages/stages.h"
#endif
#if __has_include("diagnose/overlap/overlap.h")
#include "diagnose/overlap/overlap.h"
#endif
#if __has_include("diagnose/io/io.h")
#include "diagnose/io/io.h"
#endif
#if __has_include("diagnose/node/node.h")
#include "diagnose/node/node.h"
#endif

namespace laggard {

Analysis diagnose(Capture capture) {
  Analysis analysis{.capture = std::move(capture)};
  analysis.ranks.resize(analysis.capture.ranks.size());
  for (const RankSummary& rank : analysis.capture.ranks)
    analysis.matching.match_of.emplace_back(rank.collectives.size(), kUnmatched);
#if __has_include("diagnose/hang/hang.h")
  diagnose_hang(analysis);
#endif
#if __has_include("diagnose/stages/stages.h")
  diagnose_stages(analysis);
#endif
#if __has_include("diagnose/overlap/overlap.h")
  diagnose_overlap(analysis);
#endif
#if __has_include("diagnose/io/io.h")
  diagnose_io(analysis);
#endif
#if __has_include("diagnose/node/node.h")
  diagnose_node(analysis);
#endif
  return analysis;
}

}  // namespace laggard
