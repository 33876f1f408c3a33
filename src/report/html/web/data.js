// The analysis, as the C++ beside this folder wrote it. Durations are milliseconds; what is unknown is absent or null.

export const report = JSON.parse(document.getElementById("data").textContent);

/** In the order of every `phases` array. Each key also names a colour. */
export const PHASES = [
  { key: "input", label: "Input wait" },
  { key: "compute", label: "Compute" },
  { key: "checkpoint", label: "Checkpoint" },
  { key: "host", label: "Host time" },
  { key: "communication", label: "Communication" },
  { key: "waiting", label: "Waiting for peers" },
];

/** The first so many are a rank's own work. */
export const OWN_PHASES = 4;

export const rankByNumber = new Map(report.ranks.map((rank) => [rank.rank, rank]));

export function decodeBytes(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** A line's points are pairs of 32-bit floats, with x counted from its panel's `xBase`. */
export function decodePoints(base64, xBase) {
  const pairs = new Float32Array(decodeBytes(base64).buffer);
  const points = [];
  for (let i = 0; i < pairs.length; i += 2) points.push({ x: xBase + pairs[i], y: pairs[i + 1] });
  return points;
}

export function sum(values) {
  return values.reduce((total, value) => total + (value ?? 0), 0);
}

export function largest(values) {
  return values.reduce((most, value) => (value > most ? value : most), 0);
}
