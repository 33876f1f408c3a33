#include "diagnose/overlap/overlap.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "reduce/overlap_spread.h"

namespace laggard {
namespace {

/// Below this share of a step, overlapping is not worth a change to the job.
constexpr double kGainWorthAdvice = 0.02;

std::string_view overlap_advice(std::string_view mode) {
  if (mode == "dp" || mode == "dp_cp" || mode == "edp") {
    return "To hide more of it, reduce gradients during the backward pass (DDP's bucket_cap_mb, Megatron's "
           "--overlap-grad-reduce) and gather parameters ahead (FSDP's prefetching, --overlap-param-gather).";
  }
  if (mode == "tp") {
    return "Keep each tensor-parallel group on one host, and overlap its collectives with the matrix "
           "multiplications (Megatron's --tp-comm-overlap, PyTorch's async tensor parallelism).";
  }
  if (mode == "pp")
    return "Use more microbatches or an interleaved schedule, so that sends run beside compute.";
  if (mode == "ep") {
    return "Keep each expert group on the fastest links, and run its all-to-all beside another microbatch's "
           "compute.";
  }
  if (mode == "cp") return "Exchange the next block of keys and values while attention runs on this one.";
  return {};
}

/// The time that is not merely spent waiting for a late peer.
double own_cost(const ModeComparison& mode) {
  return mode.transfer ? std::min(mode.exposed, mode.transfer->median) : mode.exposed;
}

void name_mode(Finding& finding, const OverlapComparison& comparison) {
  if (comparison.modes.empty()) return;
  auto mode = std::ranges::find(comparison.modes, finding.mode, &ModeComparison::mode);
  if (mode == comparison.modes.end()) mode = std::ranges::max_element(comparison.modes, {}, own_cost);
  const bool labelled = mode->mode != kUnlabelledMode;
  if (labelled) finding.mode = mode->mode;

  // Hiding communication cannot give back more than removing it.
  const double share = std::min(mode->gain / mode->step, finding.lost_fraction.value_or(1));
  const std::string_view per = comparison.per_step ? " a step" : "";
  finding.evidence.push_back(fmt::format("Communication in {} takes {}{}, and compute hides {} of it.",
                                         labelled ? fmt::format("mode {}", mode->mode) : "unlabelled groups",
                                         format_duration(mode->total), per,
                                         format_percent(1 - mode->exposed / mode->total)));
  finding.evidence.push_back(fmt::format("Full overlap with compute would gain up to {}{} ({}).",
                                         format_duration(share * mode->step), per, format_percent(share)));

  // A fault of certain ranks is one to mend, not to hide.
  const std::string_view advice = overlap_advice(mode->mode);
  if (finding.ranks.empty() && share >= kGainWorthAdvice && !advice.empty()) {
    finding.advice += fmt::format("{}{}", finding.advice.empty() ? "" : " ", advice);
  }
}

}  // namespace

void diagnose_overlap(Analysis& analysis) {
  for (Finding& finding : analysis.findings) {
    if (finding.cause == Cause::communication) name_mode(finding, compare_overlap(analysis, finding.ranks));
  }
}

}  // namespace laggard
