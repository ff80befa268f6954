// The sortable table of functions, with their own and their inclusive values.
import { data, frames, starts } from "./data.js";
import { byId, element } from "./dom.js";
import { formatAmount, formatShare } from "./format.js";

/** @import { Selection, Values } from "./data.js" */
/** @import { Measure } from "./colour.js" */
/** @typedef {{title: string, key: (name: number) => number, text: (name: number) => string}} Column */

const SHOWN = 200;

export class FunctionTable {
  #table = byId("functions", HTMLTableElement);
  #own = new Float64Array();
  #inclusive = new Float64Array();
  /** @type {Column[]} */
  #columns = [];
  /** @type {number[]} */
  #names = [];
  #sort = 0;
  #descending = true;

  /** @param {(name: string) => void} pick */
  constructor(pick) {
    this.pick = pick;
  }

  /** @param {Selection} selection */
  count({ stacks, sums }) {
    const width = data.columns.length;
    const [own, inclusive] = [0, 1].map(() => new Float64Array(data.names.length * width));
    // Recursion counts once.
    const lastStack = new Int32Array(data.names.length).fill(-1);
    /** @type {(sum: Float64Array, name: number, stack: number) => void} */
    const add = (sum, name, stack) => {
      for (let column = 0; column < width; column++) sum[name * width + column] += sums[stack * width + column];
    };
    for (const stack of stacks) {
      add(own, frames[starts[stack + 1] - 1], stack);
      for (let at = starts[stack]; at < starts[stack + 1]; at++) {
        if (lastStack[frames[at]] !== stack) add(inclusive, frames[at], stack);
        lastStack[frames[at]] = stack;
      }
    }
    [this.#own, this.#inclusive] = [own, inclusive];
  }

  /**
   * @param {Selection} selection
   * @param {number} event
   * @param {Measure | undefined} measure
   * @param {boolean[] | null} marked the names that a search found
   */
  show(selection, event, measure, marked) {
    const width = data.columns.length;
    /** @type {(title: string, sums: Float64Array) => Column[]} */
    const columnsOf = (title, sums) => {
      /** @type {(name: number) => Values} */
      const values = (name) => sums.subarray(name * width, (name + 1) * width);
      /** @type {Column["key"]} */
      const key = (name) => sums[name * width + event];
      /** @type {Column[]} */
      const columns = [
        { title, key, text: (name) => formatAmount(event, key(name)) },
        { title: "%", key, text: (name) => formatShare(key(name), selection.total[event]) },
      ];
      if (measure) {
        /** @type {Column["key"]} */
        const key = (name) => measure.of(values(name), selection);
        columns.push({ title: measure.name, key, text: (name) => measure.format(key(name)) });
      }
      return columns;
    };
    const columns = [...columnsOf("Own", this.#own), ...columnsOf("Inclusive", this.#inclusive)];
    columns.push({ title: "Function", key: (name) => -name, text: (name) => data.names[name] });
    if (columns.length !== this.#columns.length) [this.#sort, this.#descending] = [0, true];
    this.#columns = columns;
    const occurs = (/** @type {number} */ name) => this.#inclusive[name * width + event] > 0;
    this.#names = [...data.names.keys()].filter((name) => occurs(name) && (marked?.[name] ?? true));
    this.#draw();
  }

  #draw() {
    const sign = this.#descending ? -1 : 1;
    const keyed = this.#names.map((name) => ({ name, key: sign * this.#columns[this.#sort].key(name) }));
    // What is unknown goes last, whichever the direction.
    keyed.sort((a, b) => Number(Number.isNaN(a.key)) - Number(Number.isNaN(b.key)) || a.key - b.key);
    const rows = keyed.slice(0, SHOWN).map(({ name }) => {
      const button = element("button", data.names[name]);
      button.addEventListener("click", () => this.pick(data.names[name]));
      const numbers = this.#columns.slice(0, -1).map(({ text }) => element("td", text(name)));
      return element("tr", ...numbers, element("td", button));
    });
    if (keyed.length > SHOWN) {
      const rest = element("td", `${keyed.length - SHOWN} more: search or sort to find them`);
      rest.colSpan = this.#columns.length;
      rows.push(element("tr", rest));
    }
    const titles = element("tr", ...this.#columns.map(({ title }, place) => this.#title(title, place)));
    this.#table.replaceChildren(element("thead", titles), element("tbody", ...rows));
  }

  /**
   * @param {string} title
   * @param {number} place
   */
  #title(title, place) {
    const button = element("button", title);
    button.addEventListener("click", () => {
      this.#descending = place !== this.#sort || !this.#descending;
      this.#sort = place;
      this.#draw();
      this.#table.querySelectorAll("button")[place].focus();
    });
    const cell = element("th", button);
    if (place === this.#sort) cell.ariaSort = this.#descending ? "descending" : "ascending";
    return cell;
  }
}
