#include <fmt/format.h>

#include "base/text.h"
#include "report/compare/comparison.h"

namespace laggard {
namespace {

constexpr std::size_t kLongestComparedName = 60;

std::string duration_or_dash(double nanoseconds) {
  return std::isnan(nanoseconds) ? "-" : format_duration(nanoseconds);
}

std::string signed_duration(double nanoseconds) {
  return (nanoseconds < 0 ? "-" : "+") + format_duration(std::abs(nanoseconds));
}

std::string signed_percent(double fraction) {
  return (fraction < 0 ? "-" : "+") + format_percent(std::abs(fraction));
}

std::string phase_title(const std::string& phase) {
  if (phase == "host") return "host time";
  return phase == "input" ? "input wait" : phase == "waiting" ? "waiting for peers" : phase;
}

std::string describe_run(const RunProfile& run) {
  std::string text = printable(run.path);
  if (run.rank_count > 0)
    text += fmt::format(" ({}, {})", count_of(run.rank_count, "rank"), count_of(run.steps, "step"));
  return text;
}

std::string describe_noise(const Change& change) {
  if (!change.noise) return signed_percent(change.relative()) + ", noise unknown with one step a run";
  return fmt::format("{}, {} the noise of {}", signed_percent(change.relative()),
                     *change.significant() ? "beyond" : "within",
                     format_percent(*change.noise / change.before));
}

std::string describe_speed(const Comparison& runs) {
  if (!runs.step_time) {
    const RunProfile& stepless = runs.before.step_times.empty() ? runs.before : runs.after;
    return fmt::format("Step times cannot be compared: {} has no complete steps.\n",
                       printable(stepless.path));
  }
  const std::optional<bool> significant = runs.deciding()->significant();
  std::string text = runs.slowdown() < 0 ? "Faster" : "Slower";
  if (significant == false || runs.slowdown() == 0)
    text = "No change beyond the noise";
  else if (!significant)
    text = "Perhaps " + lowercase(text);
  text += fmt::format(".\n  Step time   {} -> {} ({})\n", format_duration(runs.step_time->before),
                      format_duration(runs.step_time->after), describe_noise(*runs.step_time));
  if (runs.throughput) {
    return text + fmt::format("  Throughput  {:.1f} -> {:.1f} samples/s ({})\n", runs.throughput->before,
                              runs.throughput->after, describe_noise(*runs.throughput));
  }
  return text + fmt::format("  Throughput  {:.3g} -> {:.3g} steps/s ({}; sample counts are unknown)\n",
                            1e9 / runs.step_time->before, 1e9 / runs.step_time->after,
                            signed_percent(1 / (1 + runs.slowdown()) - 1));
}

std::string change_row(const PartChange& part, const std::string& label) {
  return fmt::format("  {:>9} {:>9} {:>9}  {}\n", duration_or_dash(part.before), duration_or_dash(part.after),
                     signed_duration(part.difference()), label);
}

std::string change_header(std::string_view title) {
  return fmt::format("\n  {:>9} {:>9} {:>9}  {}\n", "before", "after", "change", title);
}

std::string describe_attribution(const Comparison& runs) {
  const Attribution& cause = *runs.attribution;
  std::string who = cause.ranks.empty() ? "" : " on " + format_ranks(cause.ranks);
  if (cause.ranks.size() == 1 && !runs.after.ranks.at(cause.ranks[0]).host.empty()) {
    who += fmt::format(" ({})", printable(runs.after.ranks.at(cause.ranks[0]).host));
  }
  std::string text =
      fmt::format("\nThe main cause is {}{}: {} -> {} a step.\n", phase_title(cause.phase.name), who,
                  duration_or_dash(cause.phase.before), duration_or_dash(cause.phase.after));
  text += change_header(runs.after.ranks.size() > 1 ? "a step, mean of all ranks" : "a step");
  for (const PartChange& phase : runs.phases) text += change_row(phase, phase_title(phase.name));
  if (!cause.names.empty()) text += change_header("self time in a step" + who);
  for (const PartChange& name : cause.names) {
    text += change_row(
        name, fmt::format("{} {}", name.kind, printable(abbreviate(name.name, kLongestComparedName))));
  }
  return text;
}

std::string describe_finding(const FindingChange& change) {
  std::string costs;
  for (const auto* side : {&change.before, &change.after}) {
    if (!*side || !(*side)->lost_fraction) continue;
    costs += fmt::format("{}{}{}", costs.empty() ? "" : " -> ", (*side)->upper_bound ? "up to " : "",
                         format_percent(*(*side)->lost_fraction));
  }
  return fmt::format("  {:<6} {}{}\n", change.label(),
                     printable((change.after ? change.after : change.before)->headline),
                     costs.empty() ? "" : ": " + costs + " of the run");
}

std::string describe_gain(const Gain& gain) {
  const std::string predicted = fmt::format("\nGain predicted: {}{} of the run.",
                                            gain.upper_bound ? "up to " : "", format_percent(gain.predicted));
  if (!gain.achieved) return predicted + "\n";
  return predicted +
         fmt::format(" Achieved: {}.\n", *gain.achieved > 0 ? format_percent(*gain.achieved) : "none");
}

}  // namespace

std::string comparison_text(const Comparison& runs) {
  std::string text =
      fmt::format("Before: {}\nAfter:  {}\n\n", describe_run(runs.before), describe_run(runs.after));
  text += describe_speed(runs);
  if (runs.attribution) text += describe_attribution(runs);
  text += runs.findings.empty() ? "\nNeither run has a finding.\n" : "\nFindings:\n";
  for (const FindingChange& change : runs.findings) text += describe_finding(change);
  if (runs.gain) text += describe_gain(*runs.gain);
  return text;
}

}  // namespace laggard
