// Paints a view of the heat map: {layer, ink, rows: [first, end), columns: [first, end)}.
import { report } from "./data.js";
import { colour } from "./dom.js";
import { roundStride } from "./format.js";
import { durationOfCode } from "./heat_grid.js";

const TALLEST_PLOT = 520;
const TALLEST_ROW = 28;
const WIDEST_COLUMN = 120;
const LABEL_HEIGHT = 13;
const LONGEST_HOST = 18;
const BOTTOM_MARGIN = 36;
/** Room for the outline of a cell in the first row. */
const TOP_MARGIN = 6;
/** In pixels: a lone bad cell stays this large. */
const SMALLEST_BLOCK = 3;

function channels(hex) {
  return [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
}

/** The ends of the ramp. Pale colours are deepened, so that each layer has the same contrast. */
export function rampEnds(ink) {
  const deepen =
    document.documentElement.dataset.theme === "light" ? ({ waiting: 0.62, input: 0.85 }[ink] ?? 1) : 1;
  return [channels(colour("inset")), channels(colour(ink)).map((channel) => channel * deepen)];
}

/** Where the plot lies on a canvas of this width, and how its cells merge into blocks that can be seen. */
export function heatLayout(view, canvasWidth) {
  const rowCount = view.rows[1] - view.rows[0];
  const columnCount = view.columns[1] - view.columns[0];
  const longestHost = report.ranks.reduce((most, rank) => Math.max(most, rank.host?.length ?? 0), 0);
  const left = 84 + 7 * Math.min(longestHost, LONGEST_HOST);
  const width = Math.max(40, Math.min(canvasWidth - left - 12, columnCount * WIDEST_COLUMN));
  const height = Math.min(TALLEST_PLOT, rowCount * TALLEST_ROW);
  const across = Math.min(columnCount, Math.ceil(width / SMALLEST_BLOCK));
  const down = Math.min(rowCount, Math.ceil(height / SMALLEST_BLOCK));
  const rowAt = (block) => view.rows[0] + Math.floor((block * rowCount) / down);
  const columnAt = (block) => view.columns[0] + Math.floor((block * columnCount) / across);
  const blockAt = (share, blocks) => Math.max(0, Math.min(blocks - 1, Math.floor(share * blocks)));
  const worstOf = (i, j) => view.layer.worstIn(rowAt(j), rowAt(j + 1), columnAt(i), columnAt(i + 1));
  return {
    left,
    width,
    height,
    across,
    down,
    worstOf,
    x: (column) => left + ((column - view.columns[0]) * width) / columnCount,
    y: (row) => ((row - view.rows[0]) * height) / rowCount,
    contains: (x, y) => x >= left && x < left + width && y < TOP_MARGIN + height,
    cellUnder: (x, y) =>
      view.layer.cellAt(
        worstOf(blockAt((x - left) / width, across), blockAt((y - TOP_MARGIN) / height, down)),
      ),
  };
}

function cellImage({ layer, ink }, { across, down, worstOf }) {
  const [from, to] = rampEnds(ink);
  const image = new ImageData(across, down);
  for (let at = 0; at < across * down; at++) {
    const ms = durationOfCode(layer.codeAt(worstOf(at % across, Math.floor(at / across))));
    if (ms === null) continue;
    const share = Math.max(0, Math.min(1, (ms - layer.low) / (layer.high - layer.low)));
    for (let i = 0; i < 3; i++) image.data[4 * at + i] = from[i] + share * (to[i] - from[i]);
    image.data[4 * at + 3] = 255;
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: across, height: down });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function paintGaps(ctx, view, layout) {
  const roomy = (size, count) => size / count >= 9;
  ctx.fillStyle = colour("card");
  if (roomy(layout.width, layout.across)) {
    for (let i = view.columns[0] + 1; i < view.columns[1]; i++)
      ctx.fillRect(Math.round(layout.x(i)), 0, 1, layout.height);
  }
  for (let row = view.rows[0] + 1; row < view.rows[1] && roomy(layout.height, layout.down / 2); row++) {
    const gap =
      report.ranks[row].host === report.ranks[row - 1].host ? Number(roomy(layout.height, layout.down)) : 3;
    ctx.fillRect(layout.left, Math.round(layout.y(row) - gap / 2), layout.width, gap);
  }
}

/** Labels as many rows as fit, those at fault first. A host is named at its first labelled row. */
function paintRowLabels(ctx, view, layout) {
  const rows = Array.from({ length: view.rows[1] - view.rows[0] }, (_, i) => view.rows[0] + i);
  const middle = (row) => layout.y(row + 0.5);
  const startsHost = (row) => report.ranks[row].host !== report.ranks[row - 1]?.host;
  const spacing = layout.height / rows.length >= LABEL_HEIGHT ? LABEL_HEIGHT - 1 : 1.6 * LABEL_HEIGHT;
  const labelled = [];
  for (const row of [
    ...rows.filter((row) => report.ranks[row].culprit),
    ...rows.filter(startsHost),
    ...rows,
  ]) {
    if (labelled.every((other) => Math.abs(middle(other) - middle(row)) >= spacing)) labelled.push(row);
  }
  let named;
  for (const row of labelled.sort((a, b) => a - b)) {
    const { rank, host, culprit } = report.ranks[row];
    ctx.font = `${culprit ? "bold " : ""}11.5px ${Chart.defaults.font.family}`;
    ctx.fillStyle = colour(culprit ? "culprit" : "muted");
    ctx.textAlign = "right";
    ctx.fillText(`rank ${rank}`, layout.left - 8, middle(row));
    ctx.font = `11.5px ${Chart.defaults.font.family}`;
    ctx.fillStyle = colour("ink");
    ctx.textAlign = "left";
    if (host && host !== named) {
      ctx.fillText(
        host.length > LONGEST_HOST ? `…${host.slice(1 - LONGEST_HOST)}` : host,
        0,
        middle(row),
        layout.left - 78,
      );
    }
    named = host;
  }
}

function paintStepLabels(ctx, view, layout) {
  const { firstSteps, lastSteps } = report.heat;
  const span = lastSteps[view.columns[1] - 1] - firstSteps[view.columns[0]] + 1;
  const stride = roundStride(Math.max(1, span / (layout.width / 52)));
  ctx.fillStyle = colour("muted");
  ctx.textAlign = "center";
  let free = 0;
  for (let column = view.columns[0]; column < view.columns[1]; column++) {
    const round = Math.ceil(firstSteps[column] / stride) * stride;
    // Where the input skips step numbers, the column before the round one stands in for it.
    if (round >= (firstSteps[column + 1] ?? lastSteps[column] + 1) || layout.x(column + 0.5) < free) continue;
    ctx.fillText(Math.min(round, lastSteps[column]), layout.x(column + 0.5), layout.height + 12);
    free = layout.x(column + 0.5) + 44;
  }
  ctx.fillText("step", layout.left + layout.width / 2, layout.height + 28);
}

/** Outlines the cells between two corners. */
function paintOutline(ctx, layout, [from, to]) {
  const [x, y] = [layout.x(Math.min(from.column, to.column)), layout.y(Math.min(from.row, to.row))];
  const [right, bottom] = [
    layout.x(Math.max(from.column, to.column) + 1),
    layout.y(Math.max(from.row, to.row) + 1),
  ];
  if (right <= layout.left || x >= layout.left + layout.width || bottom <= 0 || y >= layout.height) return;
  const grow = Math.min(right - x, bottom - y) < 6 ? 3 : -1;
  for (const [ink, lineWidth] of [
    ["card", 4],
    ["ink", 2],
  ]) {
    Object.assign(ctx, { strokeStyle: colour(ink), lineWidth });
    ctx.strokeRect(x - grow, y - grow, right - x + 2 * grow, bottom - y + 2 * grow);
  }
}

export function paintHeat(canvas, view, corners) {
  const width = canvas.clientWidth;
  const layout = heatLayout(view, width);
  const height = TOP_MARGIN + layout.height + BOTTOM_MARGIN;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  canvas.style.height = `${height}px`;
  const ctx = canvas.getContext("2d");
  ctx.scale(devicePixelRatio, devicePixelRatio);
  ctx.translate(0, TOP_MARGIN);
  Object.assign(ctx, { imageSmoothingEnabled: false, textBaseline: "middle" });
  ctx.drawImage(cellImage(view, layout), layout.left, 0, layout.width, layout.height);
  paintGaps(ctx, view, layout);
  paintRowLabels(ctx, view, layout);
  paintStepLabels(ctx, view, layout);
  if (corners) paintOutline(ctx, layout, corners);
}
