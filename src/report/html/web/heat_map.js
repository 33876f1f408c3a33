// The heat map's controls: switching layers, hovering, choosing a cell and zooming.
import { destroyCharts, drawSoon } from "./chart.js";
import { report } from "./data.js";
import { button, el, fill, hideTooltip, showTooltip, styled, switcher } from "./dom.js";
import { formatDuration, formatSteps, rankName } from "./format.js";
import { heatLayout, paintHeat, rampEnds } from "./heat_canvas.js";
import { decodeLayer } from "./heat_grid.js";
import { stepDetail } from "./step_detail.js";

const LAYER_LABELS = { own: "Own work", waiting: "Waiting", input: "Input", compute: "Compute" };
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const SHORTEST_DRAG = 8;

export class HeatMap {
  constructor() {
    this.canvas = Object.assign(el("canvas.heat"), { tabIndex: 0 });
    this.canvas.setAttribute("aria-label", "Heat map of ranks by steps. The arrow keys choose a cell.");
    this.scale = el("div.row.end.small.muted");
    this.detail = Object.assign(el("div.card.stack"), { id: "step-detail" });
    this.zoomOut = button("Zoom out", () => this.zoom());
    const layers = report.heat.layers.map((layer) => ({ ...layer, label: LAYER_LABELS[layer.key] }));
    const controls = el(
      "div.row",
      switcher(layers, layers[0], (layer) => this.showLayer(layer)),
      this.zoomOut,
      this.scale,
    );
    this.nodes = [el("div.card.stack", controls, this.canvas), this.detail];
    this.view = {};
    this.zoom();
    this.listen();
    drawSoon(() => {
      this.showLayer(layers[0]);
      this.open(...report.heat.firstCell);
    });
  }

  paint(corners = this.chosen && [this.chosen, this.chosen]) {
    if (this.view.layer && this.canvas.isConnected) paintHeat(this.canvas, this.view, corners);
  }

  showLayer(layer) {
    Object.assign(this.view, { layer: decodeLayer(layer), ink: layer.key });
    const [from, to] = rampEnds(layer.key);
    const ramp = styled(el("span.ramp"), {
      background: `linear-gradient(to right, rgb(${from}), rgb(${to}))`,
    });
    fill(
      this.scale,
      `≤ ${formatDuration(this.view.layer.low)}`,
      ramp,
      `≥ ${formatDuration(this.view.layer.high)}`,
    );
    this.paint();
  }

  /** To the cells between two corners, or with none to the whole map. */
  zoom(from, to) {
    const range = (key, count) =>
      from ? [Math.min(from[key], to[key]), Math.max(from[key], to[key]) + 1] : [0, count];
    this.view.rows = range("row", report.ranks.length);
    this.view.columns = range("column", report.heat.firstSteps.length);
    this.zoomOut.hidden = !from;
    this.paint();
  }

  open(rank, step) {
    const row = report.ranks.findIndex((entry) => entry.rank === rank);
    this.chosen = { row, column: report.heat.lastSteps.findIndex((last) => last >= step) };
    this.paint();
    destroyCharts(this.detail);
    fill(this.detail, stepDetail(rank, step));
  }

  choose({ row, step, ms }) {
    if (ms !== null) this.open(report.ranks[row].rank, step);
  }

  cellUnder({ offsetX, offsetY }, clamped) {
    const layout = heatLayout(this.view, this.canvas.clientWidth);
    return this.view.layer && (clamped || layout.contains(offsetX, offsetY))
      ? layout.cellUnder(offsetX, offsetY)
      : null;
  }

  hover(event) {
    const cell = this.cellUnder(event);
    if (!cell) return hideTooltip();
    const [first, last] = [report.heat.firstSteps[cell.column], report.heat.lastSteps[cell.column]];
    const lines = [
      cell.ms === null ? "No data" : `${LAYER_LABELS[this.view.ink]}: ${formatDuration(cell.ms)}`,
    ];
    if (first !== last && cell.ms !== null) lines.push(`The worst of ${formatSteps(first, last)}`);
    showTooltip(
      event.clientX,
      event.clientY,
      `${rankName(report.ranks[cell.row].rank)}, step ${cell.step}`,
      lines,
    );
  }

  move(event) {
    if (!ARROWS[event.key] || !this.chosen) return;
    event.preventDefault();
    const [row, column] = [this.chosen.row + ARROWS[event.key][0], this.chosen.column + ARROWS[event.key][1]];
    if (!report.ranks[row] || report.heat.firstSteps[column] === undefined) return;
    this.chosen = { row, column };
    this.choose(this.view.layer.cellAt(row * report.heat.firstSteps.length + column));
  }

  listen() {
    let press = null;
    const dragged = (event) => Math.hypot(event.clientX - press.x, event.clientY - press.y) >= SHORTEST_DRAG;
    this.canvas.onpointerdown = (event) => {
      const cell = event.button === 0 && this.cellUnder(event);
      press = cell && { cell, x: event.clientX, y: event.clientY };
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      this.hover(event);
      if (press && dragged(event)) this.paint([press.cell, this.cellUnder(event, true)]);
    };
    this.canvas.onpointerup = (event) => {
      if (press && dragged(event)) this.zoom(press.cell, this.cellUnder(event, true));
      else if (press) this.choose(press.cell);
      press = null;
    };
    this.canvas.onpointercancel = () => {
      press = null;
    };
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onkeydown = (event) => this.move(event);
    let width = 0;
    new ResizeObserver(() => {
      if (width !== this.canvas.clientWidth) requestAnimationFrame(() => this.paint());
      width = this.canvas.clientWidth;
    }).observe(this.canvas);
  }
}
