// The call tree. A node gets its children only when it is drawn, so most of a large tree is never built.
import { addStack, frames, starts, zeros } from "./data.js";

/** @import { Selection } from "./data.js" */

export const ROOT = -1;

export class TreeNode {
  /** @type {TreeNode[] | null} */
  #children = null;

  /**
   * @param {Selection} selection
   * @param {boolean} inverted
   * @param {TreeNode | null} parent
   * @param {number} name
   * @param {number[]} stacks
   */
  constructor(selection, inverted, parent = null, name = ROOT, stacks = selection.stacks) {
    this.selection = selection;
    this.inverted = inverted;
    this.parent = parent;
    this.name = name;
    this.stacks = stacks;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.values = zeros();
    for (const stack of stacks) addStack(this.values, selection, stack);
  }

  /** @returns {TreeNode[]} in alphabetical order */
  get children() {
    if (this.#children) return this.#children;
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (const stack of this.stacks) {
      if (starts[stack] + this.depth >= starts[stack + 1]) continue;
      const name = frames[this.inverted ? starts[stack + 1] - 1 - this.depth : starts[stack] + this.depth];
      const group = groups.get(name);
      if (group) group.push(stack);
      else groups.set(name, [stack]);
    }
    this.stacks = [];
    this.#children = [...groups]
      .sort(([a], [b]) => a - b)
      .map(([name, stacks]) => new TreeNode(this.selection, this.inverted, this, name, stacks));
    return this.#children;
  }

  /** From the root to this node. */
  lineage() {
    const nodes = [];
    for (let node = /** @type {TreeNode | null} */ (this); node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }

  /**
   * In the tree of this root, the node that is nearest to where `other` is in its own.
   * @param {TreeNode} other
   * @param {number} event
   */
  counterpart(other, event) {
    let node = /** @type {TreeNode} */ (this);
    if (other.inverted !== this.inverted) return node;
    for (const { name } of other.lineage().slice(1)) {
      const child = node.children.find((child) => child.name === name && child.values[event] > 0);
      if (!child) break;
      node = child;
    }
    return node;
  }
}
