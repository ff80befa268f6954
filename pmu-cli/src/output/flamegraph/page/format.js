// Numbers as people read them.
import { data } from "./data.js";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} number */
export const formatNumber = (number) => (Math.abs(number) >= 100 ? whole : short).format(number);

/** @param {number} ns */
export function formatDuration(ns) {
  const step = [1e3, 1e6, 1e9].filter((limit) => Math.abs(ns) >= limit * 0.9995).length;
  return `${formatNumber(ns / 1000 ** step)} ${["ns", "µs", "ms", "s"][step]}`;
}

/**
 * @param {number} event
 * @param {number} amount before the event's scale
 */
export function formatAmount(event, amount) {
  const { unit, scale, counted } = data.events[event];
  if (!counted) return "not counted";
  return unit === "ns" ? formatDuration(amount * scale) : `${formatNumber(amount * scale)} ${unit}`.trim();
}

/**
 * @param {number} part
 * @param {number} total
 */
export const formatShare = (part, total) => `${((100 * part) / (total || 1)).toFixed(1)}%`;
