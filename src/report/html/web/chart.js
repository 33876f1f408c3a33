// What all Chart.js charts share: the frame, the axes, the tooltip and the order of drawing.
import { colour, el, hideTooltip, showTooltip, styled, swatch } from "./dom.js";
import { durationUnit, roundStride } from "./format.js";

const SLICE_MS = 40;
const UNIT_WORDS = { s: "seconds", min: "minutes", h: "hours" };
const undrawn = [];

/** Draws in slices, so that the top of the page shows at once. `data-drawn` on the body marks the end. */
function drawSome() {
  const deadline = performance.now() + SLICE_MS;
  if (undrawn.length > 0) setTimeout(drawSome);
  else document.body.dataset.drawn = Math.round(performance.now());
  while (undrawn.length > 0 && performance.now() < deadline) undrawn.shift()();
}

/** Calls `draw` once the caller's nodes are in the page. */
export function drawSoon(draw) {
  delete document.body.dataset.drawn;
  if (undrawn.push(draw) === 1) setTimeout(drawSome);
}

export function destroyCharts(within) {
  for (const canvas of within.querySelectorAll("canvas")) Chart.getChart(canvas)?.destroy();
}

export function styleCharts() {
  Object.assign(Chart.defaults, {
    animation: false,
    maintainAspectRatio: false,
    color: colour("muted"),
    borderColor: colour("line"),
    locale: "en-US",
  });
  Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 11.5 });
  // Legends and titles are text in the page, and these plugins cost time even when hidden.
  Chart.unregister(
    ...["legend", "title", "subtitle"].map((id) => Chart.registry.plugins.get(id)).filter(Boolean),
  );
}

/** `describe` turns the hovered items into a title and lines. */
export function tooltipOptions(describe) {
  return {
    enabled: false,
    position: "nearest",
    external({ chart, tooltip }) {
      if (tooltip.opacity === 0 || !tooltip.dataPoints?.length) return hideTooltip();
      const box = chart.canvas.getBoundingClientRect();
      showTooltip(box.left + tooltip.caretX, box.top + tooltip.caretY, ...describe(tooltip.dataPoints));
    },
  };
}

export function axisTitle(text) {
  return { display: true, text, padding: 2 };
}

/** Options that put an axis's ticks at the multiples of `stride`. */
export function ticksEvery(stride, label) {
  const afterBuildTicks = (axis) => {
    const first = Math.ceil(axis.min / stride) + 0;
    const length = Math.floor(axis.max / stride + 1e-9) - first + 1;
    axis.ticks = Array.from({ length }, (_, i) => ({ value: (first + i) * stride }));
  };
  return { afterBuildTicks, ticks: { callback: label, maxRotation: 0 } };
}

/** An axis from 0 to `most` milliseconds, with up to `count` ticks in the unit that suits them. */
export function durationAxis(most, suffix = "", count = 6) {
  const { unit, size } = durationUnit(most);
  const label = (ms) => Number((ms / size).toPrecision(6));
  const ticks = ticksEvery(size * roundStride(most / size / count || 1), label);
  return {
    type: "linear",
    min: 0,
    max: most * 1.04 || 1,
    title: axisTitle((UNIT_WORDS[unit] ?? unit) + suffix),
    ...ticks,
  };
}

export function legendEntry(background, label) {
  return el("span", swatch(background), label);
}

export function figure(title, legend, height, config) {
  const canvas = el("canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", title);
  drawSoon(() => canvas.isConnected && new Chart(canvas, config));
  return el(
    "figure",
    el("figcaption", el("b", title), el("div.legend", legend)),
    styled(el("div.plot", canvas), { height: `${height}px` }),
  );
}
