#include "diagnose/blame/name_difference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace laggard {
namespace {

constexpr std::size_t kMostNamesGiven = 3;
/// Names that hold less of the difference than this are not given.
constexpr double kNotableShare = 0.05;
constexpr double kBroadShare = 0.7;

/// One name's self time a step on both ranks.
struct Contrast {
  const NameTotal* slow = nullptr;
  const NameTotal* peer = nullptr;
  double slow_time = 0;
  double peer_time = 0;

  double excess() const { return slow_time - peer_time; }
};

bool counts_toward(Cause cause, const RankSummary& rank, const NameTotal& total) {
  if (cause == Cause::compute && rank.device) return total.device_kind != DeviceKind::communication;
  const bool work = total.span_kind == SpanKind::operation || total.span_kind == SpanKind::compute ||
                    total.span_kind == SpanKind::optimizer;
  if (cause == Cause::compute) return work;
  return total.span_kind == SpanKind::annotation || total.span_kind == SpanKind::pause ||
         (rank.device && (work || total.span_kind == SpanKind::launch));
}

double steps_of(const RankSummary& rank) {
  return static_cast<double>(std::max<std::size_t>(1, rank.steps.size()));
}

std::vector<Contrast> contrast(const RankSummary& slow, const RankSummary& peer, Cause cause) {
  const auto list = cause == Cause::compute && slow.device ? &RankSummary::kernels : &RankSummary::operators;
  std::vector<Contrast> contrasts;
  for (const NameTotal& total : slow.*list) {
    if (!counts_toward(cause, slow, total)) continue;
    Contrast& entry = contrasts.emplace_back(
        Contrast{.slow = &total, .slow_time = static_cast<double>(total.self) / steps_of(slow)});
    const auto same = std::ranges::find(peer.*list, total.name, &NameTotal::name);
    if (same == (peer.*list).end()) continue;
    entry.peer = &*same;
    entry.peer_time = static_cast<double>(same->self) / steps_of(peer);
  }
  std::ranges::stable_sort(contrasts, std::greater(), &Contrast::excess);
  return contrasts;
}

NameDifference::Work compare_work(const Contrast& entry, const RankSummary& slow, const RankSummary& peer) {
  using Work = NameDifference::Work;
  const auto differ = [](double a, double b, double share) {
    return std::abs(a - b) > share * std::max(a, b);
  };
  if (entry.peer == nullptr) return Work::larger;
  const auto calls = static_cast<double>(entry.slow->calls);
  const auto peer_calls = static_cast<double>(entry.peer->calls);
  if (differ(calls / steps_of(slow), peer_calls / steps_of(peer), 0.1)) return Work::larger;
  if (entry.slow->shapes == 0 || entry.peer->shapes == 0) return Work::unknown;
  return differ(static_cast<double>(entry.slow->shapes) / calls,
                static_cast<double>(entry.peer->shapes) / peer_calls, 0.002)
             ? Work::larger
             : Work::same;
}

}  // namespace

NameDifference compare_names(const RankSummary& slow, const RankSummary& peer, Cause cause) {
  const std::vector<Contrast> contrasts = contrast(slow, peer, cause);
  double excess = 0;
  double peer_time = 0;
  for (const Contrast& entry : contrasts) {
    excess += entry.excess();
    peer_time += entry.peer_time;
  }
  if (excess <= 0.01 * static_cast<double>(slow.total->total()) / steps_of(slow)) return {};

  std::vector<std::string> named;
  double slower_time = 0;
  double excess_by_work[3] = {};
  for (const Contrast& entry : contrasts) {
    if (entry.excess() <= 0) break;
    if (named.size() < kMostNamesGiven && entry.excess() >= kNotableShare * excess) {
      const std::string against = entry.peer == nullptr ? "" : " against " + format_duration(entry.peer_time);
      named.push_back(fmt::format("{} ({}{})", abbreviate(entry.slow->name, 60),
                                  format_duration(entry.slow_time), against));
    }
    if (entry.excess() * peer_time >= 0.5 * excess * entry.peer_time) slower_time += entry.peer_time;
    excess_by_work[static_cast<std::size_t>(compare_work(entry, slow, peer))] += entry.excess();
  }
  NameDifference difference{
      .broad = slower_time >= kBroadShare * peer_time,
      .work = static_cast<NameDifference::Work>(std::ranges::max_element(excess_by_work) - excess_by_work)};
  if (!named.empty())
    difference.sentence = fmt::format("Rank {} differs from rank {} most in {}.", slow.rank(), peer.rank(),
                                      fmt::join(named, ", "));
  return difference;
}

}  // namespace laggard
