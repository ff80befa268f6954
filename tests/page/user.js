// Acts on a flame graph as a user would. A test appends this and its steps to the page, and reads what `see` saw.

const find = (selector) => document.querySelector(selector);
const seen = [];
let failure = null;
addEventListener("error", (error) => (failure = error.message));

export const see = (selector) => seen.push(find(selector).innerText.replace(/\s+/g, " ").trim());

export const seeValue = (value) => seen.push(String(value));

export const press = (selector, key, shiftKey = false) =>
  find(selector).dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));

export const click = (selector) => find(selector).click();

export function type(selector, text) {
  find(selector).value = text;
  find(selector).dispatchEvent(new Event("input"));
}

/** Picks the first option that contains `text`, in the menu whose label begins with `label`. */
export function choose(label, text) {
  const menu = [...document.querySelectorAll("label")].find((it) => it.textContent.startsWith(label)).control;
  menu.selectedIndex = [...menu.options].findIndex((option) => option.text.includes(text));
  menu.dispatchEvent(new Event("change"));
}

/** `across` is a share of the width; a row of the graph is 19 pixels high. */
export function mouse(selector, kind, across, row = 0) {
  const { left, top, width } = find(selector).getBoundingClientRect();
  const place = { clientX: left + across * width, clientY: top + row * 19 + 9, bubbles: true };
  find(selector).dispatchEvent(new PointerEvent(kind, place));
}

/** Whether a frame is drawn red, blue or grey. */
export function seeTint(across, row) {
  const canvas = find("#graph");
  const [red, , blue] = canvas.getContext("2d").getImageData(across * canvas.width, row * 19 + 2, 1, 1).data;
  seen.push(Math.abs(red - blue) < 20 ? "grey" : red > blue ? "red" : "blue");
}

export function act(steps) {
  try {
    steps();
  } catch (error) {
    failure = error.stack;
  }
  document.documentElement.textContent = `SEEN ${new TextEncoder().encode(JSON.stringify(failure ? [failure] : seen))} `;
}
