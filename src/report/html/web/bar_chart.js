import { axisTitle, durationAxis, figure, legendEntry, tooltipOptions } from "./chart.js";
import { largest, OWN_PHASES, PHASES, report, sum } from "./data.js";
import { colour, swatch } from "./dom.js";
import { formatDuration, formatPercent, rankName } from "./format.js";

const MOST_HORIZONTAL_BARS = 16;

export function barsHeight(count) {
  return 58 + count * (count > 8 ? 22 : 32);
}

export function categoryAxis(rows) {
  const ink = { true: colour("culprit"), false: colour("muted") };
  const ticks = { color: ({ tick }) => ink[Boolean(rows[tick?.value]?.culprit)], maxRotation: 0 };
  return { type: "category", grid: { display: false }, ticks };
}

/** A row has a `label`, a longer `title`, and one of `values` for each of `parts` ({label, ink}). */
export function stackedBars(title, parts, rows, unitSuffix) {
  const horizontal = rows.length <= MOST_HORIZONTAL_BARS;
  const datasets = parts
    .map(({ label, ink }, i) => ({ label, backgroundColor: ink, data: rows.map((row) => row.values[i]) }))
    .filter(({ data }) => data.some((value) => value > 0));
  const values = { ...durationAxis(largest(rows.map((row) => sum(row.values))), unitSuffix), stacked: true };
  const categories = { ...categoryAxis(rows), stacked: true };
  categories.ticks.autoSkip = !horizontal;
  if (!horizontal) {
    categories.title = axisTitle("rank");
    Object.assign(categories.ticks, { maxTicksLimit: 32, sampleSize: 8, autoSkipPadding: 12 });
  }
  const describe = (items) => {
    const row = rows[items[0].dataIndex];
    const line = ({ dataset, raw }) => [
      swatch(dataset.backgroundColor),
      `${dataset.label}: ${formatDuration(raw)} (${formatPercent(raw / sum(row.values))})`,
    ];
    return [
      `${row.title}: ${formatDuration(sum(row.values))}`,
      items.filter(({ raw }) => raw != null).map(line),
    ];
  };
  const legend = datasets.map((dataset) => legendEntry(dataset.backgroundColor, dataset.label));
  return figure(title, legend, horizontal ? barsHeight(rows.length) : 260, {
    type: "bar",
    data: { labels: rows.map((row) => row.label), datasets },
    options: {
      indexAxis: horizontal ? "y" : "x",
      datasets: { bar: { categoryPercentage: 1, barPercentage: rows.length > 128 ? 1 : 0.74 } },
      interaction: { mode: "index", intersect: false, axis: horizontal ? "y" : "x" },
      scales: horizontal ? { x: values, y: categories } : { x: categories, y: values },
      plugins: { tooltip: tooltipOptions(describe) },
    },
  });
}

export function phaseBars(title, rows, unitSuffix = "") {
  const parts = PHASES.map(({ key, label }) => ({ label, ink: colour(key) }));
  return stackedBars(title, parts, rows, unitSuffix);
}

export function timedRanks() {
  return report.ranks.filter((rank) => rank.phases).sort((a, b) => a.rank - b.rank);
}

function rankBarsOf(title, ranks, isCulprit) {
  const rows = ranks.map((rank) => ({
    label: ranks.length > MOST_HORIZONTAL_BARS ? String(rank.rank) : `rank ${rank.rank}${rank.note ?? ""}`,
    title: rankName(rank.rank),
    culprit: isCulprit(rank),
    values: rank.phases,
  }));
  return report.heat
    ? phaseBars(`Mean step of ${title}`, rows, " a step")
    : phaseBars(`Whole capture of ${title}`, rows);
}

export function allRankBars() {
  return rankBarsOf("each rank", timedRanks(), (rank) => rank.culprit);
}

/** Up to `count` bars: those at fault, those with the most own work, and a typical one. */
export function notableRankBars(count, isCulprit = (rank) => rank.culprit) {
  const ranks = timedRanks();
  if (ranks.length <= count) return rankBarsOf("each rank", ranks, isCulprit);
  const ownWork = (rank) => sum(rank.phases.slice(0, OWN_PHASES));
  ranks.sort((a, b) => Boolean(isCulprit(b)) - Boolean(isCulprit(a)) || ownWork(b) - ownWork(a));
  const rest = ranks.splice(count - 1);
  const innocent = rest.filter((rank) => !isCulprit(rank));
  if (innocent.length > 0) ranks.push({ ...innocent[innocent.length >> 1], note: " (typical)" });
  return rankBarsOf("the slowest ranks", ranks, isCulprit);
}

/** Bars that float on a time axis. A bar is {row, from, to, title, lines}, and a part {label, ink, bars}. */
export function spanBars(title, rows, parts, unitSuffix) {
  const shown = parts.filter(({ bars }) => bars.length > 0);
  const datasets = shown.map(({ ink, bars, thickness }) => ({
    backgroundColor: ink,
    barPercentage: thickness ?? 0.6,
    data: bars.map((bar) => ({ x: [bar.from, bar.to], y: rows[bar.row].label, bar })),
  }));
  const end = largest(shown.flatMap(({ bars }) => bars.map((bar) => bar.to)));
  const categories = categoryAxis(rows);
  categories.ticks.autoSkip = false;
  const legend = shown.map(({ ink, label }) => legendEntry(ink, label));
  return figure(title, legend, barsHeight(rows.length), {
    type: "bar",
    data: { labels: rows.map((row) => row.label), datasets },
    options: {
      indexAxis: "y",
      datasets: { bar: { grouped: false, categoryPercentage: 1, minBarLength: 1 } },
      interaction: { mode: "point" },
      scales: { x: durationAxis(end, unitSuffix), y: categories },
      plugins: { tooltip: tooltipOptions(([{ raw }]) => [raw.bar.title, raw.bar.lines]) },
    },
  });
}
