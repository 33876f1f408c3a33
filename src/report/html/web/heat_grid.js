// The heat map's numbers: a row for each rank, and a column for each step or run of steps.
import { decodeBytes, report } from "./data.js";

const OFFSET_ARRAYS = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };
/** The colours span at least this share of a step, so that the noise of a healthy job stays pale. */
const NARROWEST_SCALE = 0.25;
const SCALE_SAMPLES = 20011;

/** The inverse of encode_duration() in heat_map.cpp. Code 0 is a cell with no data. */
export function durationOfCode(code) {
  return code === 0 ? null : Math.expm1((code - 1) / report.heat.codesPerLog) / 1000;
}

/** The durations that the ends of the colour ramp stand for. A few spikes saturate rather than dim the rest. */
function colourRange(codes) {
  const count = Math.min(codes.length, SCALE_SAMPLES);
  const sample = Uint16Array.from({ length: count }, (_, i) => codes[Math.floor((i * codes.length) / count)]);
  const known = sample.filter((code) => code > 0).sort();
  const quantile = (share) => durationOfCode(known[Math.floor(share * (known.length - 1))] ?? 1);
  const low = quantile(0.02);
  return { low, high: Math.max(quantile(0.99), low + NARROWEST_SCALE * report.heat.typicalStep, low + 1e-3) };
}

export function decodeLayer(layer) {
  const { firstSteps, offsetBytes } = report.heat;
  const codes = new Uint16Array(decodeBytes(layer.codes).buffer);
  const offsets = offsetBytes ? new OFFSET_ARRAYS[offsetBytes](decodeBytes(layer.offsets).buffer) : null;
  const columns = firstSteps.length;
  return {
    ...colourRange(codes),

    /** The worst cell of a block, which is what a pixel that covers several cells shows. */
    worstIn(firstRow, endRow, firstColumn, endColumn) {
      let worst = firstRow * columns + firstColumn;
      for (let row = firstRow; row < endRow; row++) {
        for (let at = row * columns + firstColumn; at < row * columns + endColumn; at++) {
          if (codes[at] > codes[worst]) worst = at;
        }
      }
      return worst;
    },
    codeAt: (at) => codes[at],
    cellAt: (at) => ({
      row: Math.floor(at / columns),
      column: at % columns,
      step: firstSteps[at % columns] + (offsets?.[at] ?? 0),
      ms: durationOfCode(codes[at]),
    }),
  };
}
