// One rank's step beside a typical rank's.
import { phaseBars, spanBars } from "./bar_chart.js";
import { PHASES, rankByNumber, report, sum } from "./data.js";
import { colour, commandLine, el, swatch } from "./dom.js";
import { formatDuration, rankName } from "./format.js";
import { table } from "./table.js";

function embeddedStep(rank, step) {
  return report.details[`${rank}:${step}`];
}

function exportCommand(ranks, step) {
  const steps = step < 0 ? `--steps=${step}` : `--steps ${step}`;
  return commandLine(
    `laggard export ${report.inputs.join(" ")} --ranks ${ranks.join(",")} ${steps} -o step${step}.json`,
  );
}

function phaseTable(sides) {
  const rows = PHASES.map((phase, i) => ({ ...phase, times: sides.map(({ detail }) => detail.phases[i]) }));
  const total = { label: "Whole step", times: sides.map(({ detail }) => sum(detail.phases)) };
  const signed = (ms) => (ms > 0 ? "+" : "") + formatDuration(ms);
  const columns = [
    { label: "", kind: "text", value: (row) => row.label, draw: (row) => row.key && swatch(colour(row.key)) },
    ...sides.map(({ label }, i) => ({ label, value: (row) => row.times[i], format: formatDuration })),
    {
      label: "difference",
      value: ({ times }) => (times[1] == null ? null : times[0] - times[1]),
      format: signed,
    },
  ];
  return table(columns, [...rows.filter(({ times }) => times.some((ms) => ms > 0)), total]);
}

function collectiveTimeline(sides) {
  const origin = Math.min(...sides.map(({ detail }) => detail.start));
  const [steps, waits, transfers] = [[], [], []];
  for (const [row, { rank, detail }] of sides.entries()) {
    const shift = detail.start - origin;
    steps.push({
      row,
      from: shift,
      to: shift + detail.length,
      title: rankName(rank),
      lines: [formatDuration(detail.length)],
    });
    for (const [name, start, wait, length, last] of detail.collectives) {
      const from = shift + start;
      const lines = [
        wait > 0 && `waits ${formatDuration(wait)} for rank ${last}`,
        `${formatDuration(length)} in all`,
      ];
      if (last === rank) lines.push("this rank arrived last");
      const bar = { row, title: report.names[name], lines: lines.filter(Boolean) };
      if (wait > 0) waits.push({ ...bar, from, to: from + wait });
      transfers.push({ ...bar, from: from + wait, to: from + length });
    }
  }
  if (transfers.length === 0) return null;
  const cut = sides.some(({ detail }) => detail.omitted);
  const aligned = sides.every(({ rank }) => rankByNumber.get(rank).aligned);
  const title = `${cut ? "The longest collectives" : "Collectives"}, on ${aligned ? "one clock" : "each rank's own clock"}`;
  const parts = [
    { label: "Communication", ink: colour("communication"), bars: transfers, thickness: 0.5 },
    { label: "Waiting for peers", ink: colour("waiting"), bars: waits, thickness: 0.5 },
    { label: "The step, on the host", ink: colour("peer", 0.2), bars: steps, thickness: 0.8 },
  ];
  return spanBars(title, sides, parts, " into the step");
}

export function stepDetail(rank, step) {
  const heading = el("h3", `${rankName(rank)}, step ${step}`);
  const detail = embeddedStep(rank, step);
  if (!detail) {
    const why = "To stay small, this page holds the steps of the findings and the worst cells only.";
    return [
      heading,
      el("p.muted", `${why} This command writes this step for Perfetto:`),
      exportCommand([rank], step),
    ];
  }
  const sides = [{ rank, detail, label: `rank ${rank}`, culprit: rankByNumber.get(rank).culprit }];
  const peer = embeddedStep(detail.peer, step);
  if (peer) sides.push({ rank: detail.peer, detail: peer, label: `rank ${detail.peer} (typical)` });
  const bars = sides.map((side) => ({ ...side, title: rankName(side.rank), values: side.detail.phases }));
  return [
    heading,
    el(
      "div.pair",
      el("div.stack", phaseBars("Time spent", bars), collectiveTimeline(sides)),
      el(
        "div.stack",
        phaseTable(sides),
        el("p.muted.small", "For every span and kernel of this step, in Perfetto:"),
        exportCommand(
          sides.map((side) => side.rank),
          step,
        ),
      ),
    ),
  ];
}
