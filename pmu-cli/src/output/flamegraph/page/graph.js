// Draws the tree from its root down, and moves through it by mouse and keyboard.
import { data } from "./data.js";
import { blankCanvas, byId, themeColour } from "./dom.js";
import { ROOT } from "./tree.js";

/** @import { TreeNode } from "./tree.js" */
/** @typedef {{node: TreeNode, left: number, width: number}} Box */

const ROW = 19;
/** In pixels. Narrower frames, and all that they call, appear on zooming in. */
const NARROWEST = 0.6;

export class Graph {
  #scroller = byId("scroller", HTMLElement);
  #canvas = byId("graph", HTMLCanvasElement);
  /** @type {Box[][]} by depth, from left to right */
  #rows = [];
  event = 0;
  /** @type {(node: TreeNode) => string} */
  colourOf = () => "";

  /**
   * @param {TreeNode} root
   * @param {(node: TreeNode) => void} describe
   */
  constructor(root, describe) {
    this.zoomed = root;
    this.current = root;
    this.describe = describe;
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
    this.#scroller.addEventListener("scroll", () => this.draw());
    this.#scroller.addEventListener("keydown", (key) => this.#press(key));
    this.#canvas.addEventListener("mousemove", (mouse) => this.#point(this.#nodeAt(mouse)));
    this.#canvas.addEventListener("click", (mouse) => this.zoom(this.#nodeAt(mouse)));
  }

  /** @param {TreeNode | undefined | null} node */
  zoom(node) {
    if (!node) return;
    this.zoomed = this.current = node;
    this.describe(node);
    this.#layOut();
  }

  #layOut() {
    const width = this.#scroller.clientWidth;
    const scale = width / this.zoomed.values[this.event];
    this.#rows = this.zoomed.lineage().map((node) => [{ node, left: 0, width }]);
    for (let parents = this.#rows[this.zoomed.depth]; parents.length > 0; this.#rows.push(parents)) {
      parents = parents.flatMap(({ node, left }) => {
        const boxes = [];
        for (const child of node.children) {
          const width = child.values[this.event] * scale;
          if (width >= NARROWEST) boxes.push({ node: child, left, width });
          left += width;
        }
        return boxes;
      });
    }
    byId("sheet", HTMLElement).style.height = `${this.#rows.length * ROW}px`;
    this.#placeCursor();
    this.draw();
  }

  /** The canvas holds only the rows in sight, since stacks can be deeper than a canvas can be high. */
  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.#scroller;
    const height = Math.min(clientHeight, this.#rows.length * ROW);
    Object.assign(this.#canvas.style, { width: `${clientWidth}px`, height: `${height}px` });
    const pen = blankCanvas(this.#canvas, clientWidth, height);
    const ink = themeColour("text");
    const inSight = this.#rows.slice(Math.floor(scrollTop / ROW), Math.ceil((scrollTop + height) / ROW));
    for (const { node, left, width } of inSight.flat()) {
      const top = node.depth * ROW - scrollTop;
      pen.globalAlpha = node.depth < this.zoomed.depth ? 0.55 : 1;
      pen.fillStyle = this.colourOf(node);
      pen.fillRect(left, top, width > 3 ? width - 1 : width, ROW - 1);
      if (width < 28) continue;
      pen.fillStyle = ink;
      pen.fillText(label(pen, node, width - 8), left + 4, top + ROW / 2);
    }
  }

  /** An element of its own, so that pointing draws nothing again. */
  #placeCursor() {
    const box = this.#rows[this.current.depth]?.find(({ node }) => node === this.current);
    const cursor = byId("cursor", HTMLElement);
    cursor.hidden = !box;
    if (!box) return;
    const place = { left: box.left, top: box.node.depth * ROW, width: box.width - 1, height: ROW - 1 };
    for (const [side, pixels] of Object.entries(place)) cursor.style.setProperty(side, `${pixels}px`);
  }

  /** @param {MouseEvent} mouse */
  #nodeAt({ clientX, clientY }) {
    const corner = this.#canvas.getBoundingClientRect();
    const x = clientX - corner.left;
    const row = this.#rows[Math.floor((clientY - corner.top + this.#scroller.scrollTop) / ROW)];
    return row?.find(({ left, width }) => left <= x && x < left + width)?.node;
  }

  /** @param {TreeNode | undefined | null} node */
  #point(node) {
    if (!node || node === this.current) return;
    this.current = node;
    this.describe(node);
    this.#placeCursor();
  }

  /** @param {KeyboardEvent} key */
  #press(key) {
    const { current, event } = this;
    const row = this.#rows[current.depth] ?? [];
    const place = row.findIndex(({ node }) => node === current);
    const below = (this.#rows[current.depth + 1] ?? []).map(({ node }) => node);
    const callees = below.filter((node) => node.parent === current);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.#point(current.parent),
      ArrowDown: () => this.#point(callees.sort((a, b) => b.values[event] - a.values[event])[0]),
      ArrowLeft: () => this.#point(row[place - 1]?.node),
      ArrowRight: () => this.#point(row[place + 1]?.node),
      Enter: () => this.zoom(current),
      Backspace: () => this.zoom(this.zoomed.parent),
      Escape: () => this.zoom(current.lineage()[0]),
    };
    if (!Object.hasOwn(actions, key.key) || key.altKey) return;
    key.preventDefault();
    actions[key.key]();
    const top = this.current.depth * ROW;
    const scroller = this.#scroller;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW - scroller.clientHeight));
  }
}

/** @param {TreeNode} node */
export const nameOf = (node) => (node.name === ROOT ? "all" : data.names[node.name]);

/**
 * As much of a name as fits. Its namespaces go first.
 * @param {CanvasRenderingContext2D} pen
 * @param {TreeNode} node
 * @param {number} room
 */
function label(pen, node, room) {
  /** @param {string} text */
  const fits = (text) => pen.measureText(text).width <= room;
  let text = nameOf(node).slice(0, 600);
  while (!fits(text) && /^\w+::/.test(text)) text = text.replace(/^\w+::/, "");
  if (fits(text)) return text;
  let length = Math.floor((text.length * room) / pen.measureText(text).width);
  while (length > 0 && !fits(`${text.slice(0, length)}…`)) length--;
  return `${text.slice(0, length)}…`;
}
