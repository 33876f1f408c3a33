import { rankByNumber } from "./data.js";

export const UNKNOWN = "–";

const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function formatNumber(value) {
  if (value == null) return UNKNOWN;
  return (Math.abs(value) >= 100 ? WHOLE : THREE_DIGITS).format(value);
}

/** The unit that suits durations up to `ms`, and its length in milliseconds. */
export function durationUnit(ms) {
  if (ms >= 36e6) return { unit: "h", size: 36e5 };
  if (ms >= 6e5) return { unit: "min", size: 6e4 };
  if (ms >= 1e3) return { unit: "s", size: 1e3 };
  return ms >= 1 || ms === 0 ? { unit: "ms", size: 1 } : { unit: "µs", size: 1e-3 };
}

export function formatDuration(ms) {
  if (ms == null) return UNKNOWN;
  const whole = Math.round(ms * 1e6) / 1e6 + 0;
  const { unit, size } = durationUnit(Math.abs(whole));
  return `${formatNumber(whole / size)} ${unit}`;
}

/** The least of 1, 2, 5, 10, 20 and so on that is `rough` or more. */
export function roundStride(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

export function formatPercent(fraction) {
  if (!Number.isFinite(fraction)) return UNKNOWN;
  return `${(fraction * 100).toFixed(fraction < 0.0995 ? 1 : 0)}%`;
}

function formatScaled(value, base, units) {
  if (value == null) return UNKNOWN;
  const power = Math.min(units.length - 1, Math.floor(Math.log(Math.max(value, 1)) / Math.log(base)));
  return `${formatNumber(value / base ** power)} ${units[power]}`;
}

export function formatBytes(bytes) {
  return formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

export function formatBandwidth(bytesPerSecond) {
  return formatScaled(bytesPerSecond, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);
}

export function formatMoment(unixSeconds) {
  return `${new Date(unixSeconds * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export function plural(count, noun) {
  return count === 1 ? noun : `${noun}s`;
}

export function countOf(count, noun) {
  return `${formatNumber(count)} ${plural(count, noun)}`;
}

export function formatSteps(first, last) {
  return first === last ? `step ${first}` : `steps ${first}–${last}`;
}

export function rankName(rank) {
  const host = rankByNumber.get(rank)?.host;
  return host ? `Rank ${rank} (${host})` : `Rank ${rank}`;
}
