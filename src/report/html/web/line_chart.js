// Draws a panel: lines over step numbers, or over the milliseconds since its origin.
import { axisTitle, durationAxis, figure, legendEntry, ticksEvery, tooltipOptions } from "./chart.js";
import { decodePoints, largest, report } from "./data.js";
import { colour, el, styled } from "./dom.js";
import { countOf, formatDuration, formatMoment, formatNumber, roundStride } from "./format.js";

const DASHES = [
  { pattern: [], css: "solid" },
  { pattern: [6, 4], css: "dashed" },
  { pattern: [2, 3], css: "dotted" },
];
/** The same in every panel, so that stacked panels line up. */
const Y_AXIS_WIDTH = 62;
const MOST_TOOLTIP_LINES = 4;
const MOST_DOTS = 40;
const WHOLE_RUN = 0.97;
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** A few lines of one role differ by their dashes; more share a look, and hovering names them. */
function lineLook(line, siblings) {
  const dash = siblings.length <= DASHES.length ? DASHES[siblings.indexOf(line)] : DASHES[0];
  switch (line.role) {
    case "culprit":
      return { ink: colour("culprit"), width: 1.8, dash, order: 0 };
    case "main":
      return { ink: colour("ink", 0.85), width: 1.4, dash, order: 1 };
    case "peer":
      return {
        ink: colour("peer", siblings.length > 8 ? 0.45 : 1),
        width: siblings.length > 3 ? 1 : 1.6,
        dash,
        order: 2,
      };
    case "low":
    case "high":
      return { ink: colour("peer", 0.3), width: 1, dash: DASHES[0], order: 3 };
    default:
      return { ink: colour(line.role), width: 1.8, dash, order: 0 };
  }
}

function lineDataset(panel, line, look) {
  const data = decodePoints(line.points, panel.xBase);
  return {
    label: line.label,
    data,
    order: look.order,
    borderColor: look.ink,
    backgroundColor: look.ink,
    borderWidth: data.length > 400 ? Math.min(look.width, 1.1) : look.width,
    borderDash: look.dash.pattern,
    borderJoinStyle: "round",
    fill: line.role === "high" && "-1",
    pointRadius:
      data.length === 1 || (panel.axis === "step" && data.length <= MOST_DOTS && panel.lines.length <= 4)
        ? 2.2
        : 0,
    pointHoverRadius: 4,
  };
}

function lineLegend(panel, line, siblings, look) {
  if (line.role === "low" || (panel.lines.length === 1 && !line.label)) return null;
  if (line.role === "high") return legendEntry(look.ink, `range of ${panel.omitted} more`);
  const stroke = styled(el("span.stroke"), { borderColor: look.ink, borderTopStyle: look.dash.css });
  if (siblings.length <= DASHES.length) return el("span", stroke, line.label);
  const other = line.role === "peer" && panel.lines.some(({ role }) => role === "culprit") ? "other " : "";
  const group = countOf(siblings.length, other + panel.noun) + (line.role === "culprit" ? " at fault" : "");
  return line === siblings[0] && el("span", stroke, group);
}

/** The episodes of `findings` that this axis can place. One that fills it would only tint the chart. */
function episodeBands({ axis, origin }, findings, { min, max }) {
  return findings.flatMap((finding) =>
    finding.episodes
      .map(({ first, last, start, end }) =>
        axis === "step" ? [first - 0.5, last + 0.5] : [1000 * (start - origin), 1000 * (end - origin)],
      )
      .filter(([from, to]) => to >= min && from <= max && to - from < WHOLE_RUN * (max - min))
      .map(([from, to]) => ({ from, to, finding })),
  );
}

function bandPainter(bands) {
  const several = bands.some(({ finding }) => finding !== bands[0].finding);
  const paint = ({ ctx, chartArea: area, scales: { x } }) => {
    const numbered = new Set();
    ctx.save();
    ctx.font = `bold 11px ${Chart.defaults.font.family}`;
    for (const { from, to, finding } of bands) {
      const left = Math.max(area.left, x.getPixelForValue(from));
      const width = Math.min(area.right, x.getPixelForValue(to)) - left;
      if (width < 0) continue;
      const index = report.findings.indexOf(finding);
      ctx.fillStyle = colour("culprit", 0.08);
      ctx.fillRect(left, area.top, Math.max(width, 2), area.height);
      ctx.fillStyle = colour("culprit");
      if (several && !numbered.has(index)) {
        ctx.fillText(`#${index + 1}`, Math.min(left + 3, area.right - 18), area.top + 12 * (1 + (index % 4)));
      }
      numbered.add(index);
    }
    ctx.restore();
  };
  return { id: "episodes", beforeDatasetsDraw: paint };
}

function horizontalAxis(panel, datasets) {
  if (panel.axis === "time") {
    const since = ` since ${panel.wallClock ? formatMoment(panel.origin) : "the start"}`;
    return { ...durationAxis(panel.duration * 1000, since, 10), max: panel.duration * 1000 };
  }
  const ends = datasets.flatMap(({ data }) => [data[0].x, data.at(-1).x]);
  const [min, max] = [Math.min(...ends) - 0.5, Math.max(...ends) + 0.5];
  return {
    type: "linear",
    title: axisTitle("step"),
    min,
    max,
    ...ticksEvery(roundStride(Math.max(1, (max - min) / 12)), String),
  };
}

function verticalAxis(panel, datasets) {
  const most = largest(datasets.map(({ data }) => largest(data.map((point) => point.y))));
  const plain = {
    beginAtZero: true,
    title: axisTitle(panel.unit),
    ticks: { maxTicksLimit: 6, callback: (y) => COMPACT.format(y) },
  };
  if (panel.unit === "%") plain.suggestedMax = 100;
  const afterFit = (axis) => {
    axis.width = Y_AXIS_WIDTH;
  };
  return { ...(panel.unit === "ms" ? durationAxis(most, "", 5) : plain), afterFit };
}

function describePoints(panel, items) {
  const { x } = items[0].parsed;
  const moment = formatDuration(x) + (panel.wallClock ? ` (${formatMoment(panel.origin + x / 1000)})` : "");
  const value = (y) => (panel.unit === "ms" ? formatDuration(y) : `${formatNumber(y)} ${panel.unit}`);
  const lines = items.map(({ dataset, parsed }) => `${dataset.label || panel.title}: ${value(parsed.y)}`);
  return [panel.axis === "step" ? `Step ${x}` : moment, lines.slice(0, MOST_TOOLTIP_LINES)];
}

/** Shades the episodes of `findings`. */
export function lineChart(panel, height, findings = report.findings) {
  const styles = panel.lines.map((line) => {
    const siblings = panel.lines.filter(({ role }) => role === line.role);
    return { line, siblings, look: lineLook(line, siblings) };
  });
  const datasets = styles.map(({ line, look }) => lineDataset(panel, line, look));
  const legend = [...styles]
    .sort((a, b) => a.look.order - b.look.order)
    .map(({ line, siblings, look }) => lineLegend(panel, line, siblings, look));
  const x = horizontalAxis(panel, datasets);
  const bands = episodeBands(panel, findings, x);
  const numbers = [...new Set(bands.map(({ finding }) => `#${report.findings.indexOf(finding) + 1}`))];
  const whose = findings.length > 1 ? ` of finding ${numbers.join(", ")}` : "";
  if (bands.length > 0) legend.push(legendEntry(colour("culprit", 0.2), `episode${whose}`));
  return figure(panel.title, legend, height, {
    type: "line",
    data: { datasets },
    plugins: [bandPainter(bands)],
    options: {
      parsing: false,

      layout: { autoPadding: false, padding: { top: 4, right: 14 } },
      interaction: {
        mode: "nearest",
        intersect: false,
        axis: datasets.length > MOST_TOOLTIP_LINES ? "xy" : "x",
      },
      scales: { x, y: verticalAxis(panel, datasets) },
      plugins: { tooltip: tooltipOptions((items) => describePoints(panel, items)) },
    },
  });
}
