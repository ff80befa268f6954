// The profile, as data.rs wrote it, and its sums for a choice of owners.
import { byId } from "./dom.js";

/**
 * @typedef {{name: string, unit: string, scale: number, counted: boolean, running: number, exhaustive: boolean}} Event
 * @typedef {{number: number} | {event: number} | {duration: number} | {apply: string}} Step
 * @typedef {{name: string, unit: string, steps: Step[]}} Metric
 * @typedef {{title: string, values: [string, string][], valueOfOwner: (number | null)[]}} Facet
 * @typedef {{sigmas: number, leastChange: number, sampledTotals: boolean[]}} Diff
 * @typedef {Float64Array} Values each event's amount, then each event's samples
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string[]} notes
 * @property {number} durationNs
 * @property {number} event
 * @property {Event[]} events in a diff, those before and then those after
 * @property {Metric[]} metrics
 * @property {number} minSamples
 * @property {Diff | null} diff
 * @property {{startNs: number, durationNs: number}[]} intervals
 * @property {Facet[]} facets
 * @property {(number | null)[]} intervalOfOwner
 * @property {string[]} names
 * @property {number[]} stacks
 * @property {number[]} stackOfEntry
 * @property {number[]} ownerOfEntry
 * @property {number[][]} columns
 *
 * @typedef {object} Selection
 * @property {number[]} stacks those with any value
 * @property {Float64Array} sums the values of each stack, one after another
 * @property {Values} total
 * @property {number} durationNs
 */

/** @type {Data} */
export const data = JSON.parse(byId("data", HTMLScriptElement).text);

/** The frames of all stacks, outermost first, and where each stack starts among them. */
export const { frames, starts } = unpack(data.stacks);

/** @param {number[]} packed */
function unpack(packed) {
  const starts = [0];
  for (let at = 0; at < packed.length; at += 2 + packed[at + 1]) {
    starts.push(starts[starts.length - 1] + packed[at] + packed[at + 1]);
  }
  const frames = new Uint32Array(starts[starts.length - 1]);
  for (let stack = 0, at = 0, to = 0; at < packed.length; stack++) {
    const [shared, more] = [packed[at++], packed[at++]];
    for (let depth = 0; depth < shared; depth++) frames[to++] = frames[starts[stack - 1] + depth];
    for (let count = 0; count < more; count++) frames[to++] = packed[at++];
  }
  return { frames, starts };
}

/** @returns {Values} */
export const zeros = () => new Float64Array(data.columns.length);

/**
 * @param {Values} values
 * @param {Selection} selection
 * @param {number} stack
 */
export function addStack(values, { sums }, stack) {
  const width = values.length;
  for (let column = 0; column < width; column++) values[column] += sums[stack * width + column];
}

/**
 * @param {boolean[]} owners which of them count
 * @param {number} durationNs
 * @returns {Selection}
 */
export function select(owners, durationNs) {
  const width = data.columns.length;
  const sums = new Float64Array((starts.length - 1) * width);
  const used = new Uint8Array(starts.length - 1);
  const total = zeros();
  data.ownerOfEntry.forEach((owner, entry) => {
    if (!owners[owner]) return;
    const stack = data.stackOfEntry[entry];
    used[stack] = 1;
    for (let column = 0; column < width; column++) {
      sums[stack * width + column] += data.columns[column][entry];
      total[column] += data.columns[column][entry];
    }
  });
  return { stacks: [...used.keys()].filter((stack) => used[stack]), sums, total, durationNs };
}

/**
 * An event's sum over the stacks that have a marked name.
 * @param {Selection} selection
 * @param {boolean[]} marked
 * @param {number} event
 */
export function sumMarked({ stacks, sums }, marked, event) {
  let sum = 0;
  for (const stack of stacks) {
    let at = starts[stack];
    while (at < starts[stack + 1] && !marked[frames[at]]) at++;
    if (at < starts[stack + 1]) sum += sums[stack * data.columns.length + event];
  }
  return sum;
}
