// An event's rate in each interval, and the choice of a stretch of time.
import { data } from "./data.js";
import { blankCanvas, byId, themeColour } from "./dom.js";
import { formatDuration } from "./format.js";

const AXIS = 16;

export class Timeline {
  #canvas = byId("timeline", HTMLCanvasElement);
  /** Several hosts' intervals can cover the same time, so bars are placed by their starts. */
  #order = [...data.intervals.keys()].sort((a, b) => data.intervals[a].startNs - data.intervals[b].startNs);
  #endNs = data.intervals.reduce((end, { startNs, durationNs }) => Math.max(end, startNs + durationNs), 1);
  #amounts = new Float64Array(data.intervals.length);
  /** @type {[number, number] | null} where the choice began and ends, as places in the order */
  #choice = null;

  /** @param {() => void} changed */
  constructor(changed) {
    const canvas = this.#canvas;
    canvas.hidden = data.intervals.length < 2;
    new ResizeObserver(() => this.draw()).observe(canvas);
    let dragging = false;
    canvas.addEventListener("pointerdown", (pointer) => {
      dragging = true;
      this.#choice = [this.#placeAt(pointer), this.#placeAt(pointer)];
      this.draw();
    });
    addEventListener("pointermove", (pointer) => {
      if (!dragging || !this.#choice) return;
      this.#choice[1] = this.#placeAt(pointer);
      this.draw();
    });
    addEventListener("pointerup", () => {
      if (dragging) changed();
      dragging = false;
    });
    canvas.addEventListener("dblclick", () => {
      this.clear();
      changed();
    });
    canvas.addEventListener("keydown", (key) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, Escape: 0 }[key.key];
      if (step === undefined) return;
      const place = this.#choice ? Math.max(0, Math.min(this.#order.length - 1, this.#choice[1] + step)) : 0;
      this.#choice = step === 0 ? null : [key.shiftKey && this.#choice ? this.#choice[0] : place, place];
      changed();
    });
  }

  clear() {
    this.#choice = null;
  }

  /** @returns {[number, number] | null} the chosen time, in nanoseconds from the start */
  get stretch() {
    if (!this.#choice) return null;
    const [first, last] = [Math.min, Math.max].map((end) => data.intervals[this.#order[end(...(this.#choice ?? []))]]);
    return [first.startNs, last.startNs + last.durationNs];
  }

  /** For each interval, whether its middle is in the chosen time. */
  chosen() {
    const [from, to] = this.stretch ?? [-Infinity, Infinity];
    return data.intervals.map(({ startNs, durationNs }) => startNs + durationNs / 2).map((ns) => from <= ns && ns <= to);
  }

  /**
   * @param {boolean[]} owners
   * @param {number} event
   */
  plot(owners, event) {
    this.#amounts.fill(0);
    data.ownerOfEntry.forEach((owner, entry) => {
      const interval = data.intervalOfOwner[owner];
      if (owners[owner] && interval !== null) this.#amounts[interval] += data.columns[event][entry];
    });
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height, hidden } = this.#canvas;
    if (hidden) return;
    const pen = blankCanvas(this.#canvas, width, height);
    // A last interval of an instant would make a spike of one event.
    const usualNs = this.#endNs / data.intervals.length;
    const rates = data.intervals.map(({ durationNs }, at) => this.#amounts[at] / Math.max(durationNs, usualNs / 4));
    const peak = rates.reduce((a, b) => Math.max(a, b), 0);
    const chosen = this.chosen();
    pen.fillStyle = themeColour("accent");
    data.intervals.forEach(({ startNs, durationNs }, at) => {
      const [left, across] = [startNs, durationNs].map((ns) => (ns / this.#endNs) * width);
      const tall = Math.max(1, ((height - AXIS - 3) * rates[at]) / (peak || 1));
      pen.globalAlpha = chosen[at] ? 0.8 : 0.22;
      pen.fillRect(left, height - AXIS - tall, across > 4 ? across - 1 : across, tall);
    });
    pen.globalAlpha = 1;
    pen.fillStyle = themeColour("faint");
    for (const quarter of [0, 1, 2, 3, 4]) {
      pen.textAlign = quarter === 0 ? "left" : quarter === 4 ? "right" : "center";
      const text = quarter === 0 ? "0" : formatDuration((this.#endNs * quarter) / 4);
      pen.fillText(text, 3 + ((width - 6) * quarter) / 4, height - AXIS / 2 + 1);
    }
  }

  /** @param {PointerEvent} pointer */
  #placeAt({ clientX }) {
    const { left, width } = this.#canvas.getBoundingClientRect();
    const ns = ((clientX - left) / width) * this.#endNs;
    return Math.max(0, this.#order.findLastIndex((interval) => data.intervals[interval].startNs <= ns));
  }
}
