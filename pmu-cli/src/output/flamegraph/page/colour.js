// What a frame's colour says: its kind, a ratio against that of the whole graph, or its change.
import { data } from "./data.js";
import { isDark } from "./dom.js";
import { formatAmount, formatNumber } from "./format.js";

/** @import { Metric, Selection, Values } from "./data.js" */

/**
 * A number that each frame has. It is NaN where samples are too few to tell.
 * @typedef {object} Measure
 * @property {string} name
 * @property {(values: Values, selection: Selection) => number} of
 * @property {(number: number) => string} format
 * @property {(values: Values, selection: Selection) => number} heat from -1 to 1
 * @property {(selection: Selection) => [string, string, string]} legend its two ends, and what grey means
 */

/** @type {Record<string, (a: number, b: number) => number>} */
const OPERATORS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => (b === 0 ? NaN : a / b),
  min: Math.min,
  max: Math.max,
};

/** @param {number} number */
const clamp = (number) => Math.max(-1, Math.min(1, number));

/**
 * @param {Metric} metric
 * @param {number} width the event that frames are as wide as
 * @returns {Measure}
 */
function ratio({ name, unit, steps }, width) {
  /** @type {(values: Values, selection: Selection, share: number) => number} */
  const evaluate = (values, { durationNs, total }, share) => {
    /** @type {number[]} */
    const stack = [];
    for (const step of steps) {
      if ("number" in step) stack.push(step.number);
      else if ("duration" in step) stack.push(step.duration * durationNs);
      else if ("event" in step) {
        const { counted, exhaustive, scale } = data.events[step.event];
        const column = data.events.length + step.event;
        // Few samples where `share` of them would be many give no figure, but do give a colour.
        const samples = Math.max(values[column], (share * total[column]) / 3);
        const enough = values === total || exhaustive || samples >= data.minSamples;
        stack.push(counted && enough ? values[step.event] * scale : NaN);
      } else {
        const [left, right] = stack.splice(-2);
        stack.push(OPERATORS[step.apply](left, right));
      }
    }
    return stack[0];
  };
  /** @param {number} number */
  const format = (number) => (Number.isNaN(number) ? "?" : formatNumber(number) + (unit === "%" ? unit : ""));
  return {
    name,
    of: (values, selection) => evaluate(values, selection, 0),
    format,
    heat(values, selection) {
      const own = evaluate(values, selection, values[width] / selection.total[width]);
      const all = evaluate(selection.total, selection, 0);
      // Half the whole graph's ratio gives -1, and twice it gives 1.
      return own === all ? 0 : clamp((3 * (own - all)) / (Math.abs(own) + Math.abs(all)));
    },
    legend(selection) {
      const all = evaluate(selection.total, selection, 0);
      return [`${name} ≤ ${format(all / 2)}`, `≥ ${format(all * 2)}`, "too few samples"];
    },
  };
}

/**
 * The rule for noise is that of profile/diff.rs.
 * @param {number} before an event's place
 * @param {import("./data.js").Diff} diff
 * @returns {Measure}
 */
function change(before, { sigmas, leastChange, sampledTotals }) {
  const sides = [before, before + data.events.length / 2];
  /** @param {Values} values */
  const amounts = (values) => sides.map((event) => values[event] * data.events[event].scale);
  return {
    name: "change",
    of: (values) => amounts(values)[1] - amounts(values)[0],
    format: (delta) => (delta > 0 ? "+" : "") + formatAmount(before, delta / data.events[before].scale),
    heat(values, { total }) {
      const [old, now] = amounts(values);
      const variances = sides.map((event, side) => {
        const rest = sampledTotals[side] ? 1 : 1 - values[event] / (total[event] || 1);
        const sampling = (values[event] ** 2 / (values[data.events.length + event] || 1)) * rest;
        return Math.max(sampling, values[event]) * data.events[event].scale ** 2;
      });
      const noise = Math.max(sigmas * Math.sqrt(variances[0] + variances[1]), leastChange * old);
      return Math.abs(now - old) > noise ? Math.sign(now - old) * clamp(0.3 + (1.4 * Math.abs(now - old)) / old) : NaN;
    },
    legend: () => ["-50%", "+50%", "within the noise"],
  };
}

/**
 * The measures that can colour a graph as wide as `event`: metrics first.
 * @param {number} event
 */
export function measuresFor(event) {
  if (data.diff) return [change(event % (data.events.length / 2), data.diff)];
  const { name, unit } = data.events[event];
  const pairs = data.events.map((other, place) => {
    const perSecond = unit === "ns" && other.unit !== "ns";
    const steps = [{ event: place }, { event }, { apply: "/" }, { number: perSecond ? 1e9 : 1 }, { apply: "*" }];
    return { name: `${other.name} / ${perSecond ? "s" : name}`, unit: "", steps };
  });
  return [...data.metrics, ...pairs.filter((_, place) => place !== event)].map((it) => ratio(it, event));
}

/** @param {number} heat from blue at -1 to red at 1, and grey for NaN */
export function heatColour(heat) {
  if (Number.isNaN(heat)) return isDark() ? "#343a42" : "#dfe1e5";
  const [cold, middle, hot] = isDark()
    ? [[36, 104, 190], [110, 100, 62], [200, 58, 40]]
    : [[104, 166, 240], [248, 236, 190], [244, 116, 90]];
  const end = heat < 0 ? cold : hot;
  return `rgb(${middle.map((part, at) => Math.round(part + (end[at] - part) * Math.abs(heat))).join(" ")})`;
}

/** @param {string} name warm for user code, green for the kernel's, and grey for what is not code */
export function nameColour(name) {
  if (name === "" || name.startsWith("[")) return heatColour(NaN);
  let hash = 0;
  for (let at = 0; at < Math.min(name.length, 80); at++) hash = (hash * 31 + name.charCodeAt(at)) % 9973;
  const hue = (name.endsWith("_[k]") ? 140 : 14) + (hash % 36);
  return isDark() ? `hsl(${hue} 52% ${28 + (hash % 7)}%)` : `hsl(${hue} ${hue > 90 ? 48 : 88}% ${68 + (hash % 9)}%)`;
}

export const matchColour = () => (isDark() ? "#9a3fc4" : "#dd9cf7");
