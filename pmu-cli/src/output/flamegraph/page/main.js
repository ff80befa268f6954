// Joins the controls to the graph, the timeline and the table.
import { heatColour, matchColour, measuresFor, nameColour } from "./colour.js";
import { data, select, sumMarked } from "./data.js";
import { byId, element } from "./dom.js";
import { formatAmount, formatDuration, formatShare } from "./format.js";
import { FunctionTable } from "./functions.js";
import { Graph, nameOf } from "./graph.js";
import { Timeline } from "./timeline.js";
import { TreeNode } from "./tree.js";

const widthMenu = byId("width", HTMLSelectElement);
const colourMenu = byId("colour", HTMLSelectElement);
const searchBox = byId("search", HTMLInputElement);
const invertBox = byId("invert", HTMLInputElement);
const facetMenus = data.facets.map(facetMenu);

let selection = select([], 0);
let measures = measuresFor(data.event);
/** @type {boolean[] | null} */
let marked = null;

const graph = new Graph(new TreeNode(selection, false), describe);
const timeline = new Timeline(filter);
const functions = new FunctionTable((name) => {
  searchBox.value = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
  search();
  searchBox.focus();
});

const chosenEvent = () => widthMenu.selectedIndex;
const chosenMeasure = () => /** @type {typeof measures[0] | undefined} */ (measures[colourMenu.selectedIndex - 1]);

/** @param {import("./data.js").Facet} facet */
function facetMenu({ title, values }) {
  const names = new Map(values);
  if (title === "Cgroup") {
    for (let [path] of values) {
      while ((path = path.slice(0, Math.max(0, path.lastIndexOf("/")))) && !names.has(path)) names.set(path, "");
    }
  }
  const menu = element("select", new Option("all", ""));
  for (const value of [...names.keys()].sort()) {
    menu.append(new Option(names.get(value) ? `${names.get(value)}: ${value}` : value, value));
  }
  menu.addEventListener("change", filter);
  byId("facets", HTMLElement).append(element("label", `${title} `, menu));
  return menu;
}

/** For each owner, whether the menus keep it. A cgroup stands for all below it too. */
function chosenOwners() {
  const owners = data.intervalOfOwner.map(() => true);
  data.facets.forEach(({ title, values, valueOfOwner }, place) => {
    const { value: wanted, selectedIndex } = facetMenus[place];
    if (selectedIndex === 0) return;
    const below = wanted.replace(/\/?$/, "/");
    const kept = values.map(([value]) => value === wanted || (title === "Cgroup" && value.startsWith(below)));
    valueOfOwner.forEach((value, owner) => (owners[owner] &&= value !== null && kept[value]));
  });
  return owners;
}

// Each of these steps ends with the next, so a change redoes only what depends on it.

function filter() {
  const [chosen, stretch] = [timeline.chosen(), timeline.stretch];
  const owners = chosenOwners().map((kept, owner) => kept && (!stretch || chosen[data.intervalOfOwner[owner] ?? -1]));
  selection = select(owners, stretch ? stretch[1] - stretch[0] : data.durationNs);
  functions.count(selection);
  grow();
}

function grow() {
  const event = (graph.event = chosenEvent());
  const colour = colourMenu.selectedIndex;
  measures = measuresFor(event);
  colourMenu.replaceChildren(...["function", ...measures.map(({ name }) => name)].map((name) => new Option(name)));
  colourMenu.selectedIndex = colour < 0 ? Number(data.diff !== null || data.metrics.length > 0) : colour;
  timeline.plot(chosenOwners(), event);
  graph.zoom(new TreeNode(selection, invertBox.checked).counterpart(graph.zoomed, event));
  search();
}

function search() {
  const event = chosenEvent();
  const total = selection.total[event];
  const { name, running } = data.events[event];
  let status = `${formatAmount(event, total)} ${name}`;
  if (running > 0 && running < 0.9995) status += `, running ${formatShare(running, 1)}`;
  if (timeline.stretch) status += `, from ${timeline.stretch.map(formatDuration).join(" to ")}`;
  marked = searchBox.value ? data.names.map(matcher(searchBox.value)) : null;
  if (marked) status += `; ${formatShare(sumMarked(selection, marked, event), total)} matches`;
  byId("status", HTMLElement).textContent = status;
  paint();
}

function paint() {
  const measure = chosenMeasure();
  graph.colourOf = (node) => {
    if (marked?.[node.name]) return matchColour();
    if (measure) return heatColour(measure.heat(node.values, selection));
    return nameColour(data.names[node.name] ?? "");
  };
  graph.draw();
  timeline.draw();
  describe(graph.current);
  functions.show(selection, chosenEvent(), measure, marked);
  byId("legend", HTMLElement).replaceChildren(...legend(measure));
}

/**
 * A name is found both as it is typed and as a regex, since names are full of brackets.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function matcher(text) {
  const literal = (/** @type {string} */ name) => name.toLowerCase().includes(text.toLowerCase());
  try {
    const pattern = new RegExp(text, text === text.toLowerCase() ? "i" : "");
    return (name) => pattern.test(name) || literal(name);
  } catch {
    return literal;
  }
}

/** @param {typeof measures[0] | undefined} measure */
function legend(measure) {
  const swatch = (/** @type {string} */ colour) => {
    const made = element("i");
    made.style.background = colour;
    return made;
  };
  if (!measure) {
    return [swatch(nameColour("main")), element("span", "user"), swatch(nameColour("_[k]")), element("span", "kernel")];
  }
  const [low, high, grey] = measure.legend(selection).map((text) => element("span", text));
  const scale = [-1, -0.67, -0.33, 0, 0.33, 0.67, 1].map(heatColour).map(swatch);
  return [low, ...scale, high, swatch(heatColour(NaN)), grey];
}

/** @param {TreeNode} node */
function describe(node) {
  const values = node.parent ? node.values : selection.total;
  const amounts = data.events.map(({ name }, event) => {
    const share = formatShare(values[event], selection.total[event]);
    return `${formatAmount(event, values[event])} ${name} (${share})`;
  });
  const shown = measures.filter((measure, place) => place < data.metrics.length || measure === chosenMeasure());
  const ratios = shown.map(({ name, of, format }) => `${name} ${format(of(values, selection))}`);
  const facts = [...amounts.splice(chosenEvent(), 1), ...ratios, ...amounts].map((text) => element("span", text));
  byId("details", HTMLElement).replaceChildren(element("b", nameOf(node)), ...facts);
}

function reset() {
  for (const menu of facetMenus) menu.selectedIndex = 0;
  searchBox.value = "";
  invertBox.checked = false;
  timeline.clear();
  graph.zoomed = graph.zoomed.lineage()[0];
  filter();
}

/** @param {boolean} [dark] */
function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  paint();
}

document.title = `pmutrace: ${data.title}`;
byId("title", HTMLElement).textContent = data.title;
byId("notes", HTMLElement).append(...data.notes.map((note) => element("li", note)));
widthMenu.append(...data.events.map(({ name }) => new Option(name)));
widthMenu.selectedIndex = data.event;
byId("drawer", HTMLDetailsElement).open = innerHeight >= 900;

widthMenu.addEventListener("change", grow);
invertBox.addEventListener("change", grow);
colourMenu.addEventListener("change", paint);
searchBox.addEventListener("input", search);
byId("reset", HTMLElement).addEventListener("click", reset);
byId("theme", HTMLElement).addEventListener("click", () => setTheme());
addEventListener("keydown", (key) => {
  if (key.key !== "/" || key.target === searchBox) return;
  key.preventDefault();
  searchBox.focus();
});
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
document.documentElement.classList.toggle("dark", prefersDark.matches);
filter();
