// The controls above the profile, and their keys.

import { adjust, get, go } from "../address.js";
import { element } from "../dom.js";
import { createChooser } from "./chooser.js";
import { GROUPINGS } from "./rows.js";
import { oneOf, TABS } from "./scene.js";

const TITLES = ["Top-down", "Bottom-up", "Flat", "Flame graph", "MPI matrix"];
// A search of a large tree takes long enough to get in the way of typing.
const LARGE_TREE = 100_000;
const TYPING_MS = 250;

/** @param {"rank" | "thread"} key @param {(number | null)[]} all */
function choiceOf(key, all) {
  const numbers = [...new Set(all)].filter((number) => number !== null).sort((one, other) => one - other);
  const range = `${numbers[0] ?? 0}-${numbers.at(-1) ?? 0}`;
  const input = element("input", {
    placeholder: range,
    size: Math.max(4, range.length),
    onchange: () => go({ [key]: input.value.trim() || null }),
  });
  const title = `Only these ${key}s, such as 0,4-7`;
  const label = element(
    "label",
    { title },
    element("span", { class: "dim" }, `${key[0].toUpperCase()}${key.slice(1)}s`),
    input,
  );
  let shown = "";
  return {
    label,
    show() {
      const text = get(key) ?? "";
      if (text !== shown) input.value = shown = text;
      label.hidden = numbers.length < 2 && !text;
      input.classList.toggle("active", Boolean(text));
    },
  };
}

/**
 * @param {import("./tree.js").Tree} tree @param {HTMLElement} panel
 * @param {Record<"hotPath" | "zoomIn" | "zoomOut" | "focus", () => void> &
 *   {openAll(wanted: boolean): void, nextMatch(direction: number): void}} actions
 */
export function createToolbar(tree, panel, actions) {
  const tabs = TABS.map((tab, index) =>
    element("button", { onclick: () => go({ tab, up: null, sort: null }) }, TITLES[index]),
  );
  const by = element(
    "select",
    { "aria-label": "Rows", onchange: () => go({ by: by.value, up: null }) },
    ...GROUPINGS.map((value) => element("option", { value }, `by ${value}`)),
  );
  const chooser = createChooser(tree);
  const choices = [choiceOf("rank", tree.profiles.rank), choiceOf("thread", tree.profiles.thread)];
  const hot = element(
    "button",
    { onclick: actions.hotPath, title: "Follow the heaviest calls from the selected row (h)" },
    "Hot path",
  );
  const folding = element(
    "span",
    { class: "choices" },
    element(
      "button",
      { onclick: () => actions.openAll(true), title: "* opens all under the selected row" },
      "Open all",
    ),
    element("button", { onclick: () => actions.openAll(false) }, "Close all"),
  );
  const zoom = element(
    "button",
    { onclick: actions.zoomIn, title: "Count only what lies under the selected row (Enter)" },
    "Zoom in",
  );

  let typing = 0;
  function search() {
    clearTimeout(typing);
    typing = 0;
    adjust({ find: find.value || null });
  }
  const find = element("input", {
    ...{ type: "search", placeholder: "Search (/)", "aria-label": "Search", spellcheck: "false" },
    oninput() {
      clearTimeout(typing);
      if (tree.size < LARGE_TREE) search();
      else typing = window.setTimeout(search, TYPING_MS);
    },
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.key === "Enter") typing ? search() : actions.nextMatch(event.shiftKey ? -1 : 1);
      if (event.key === "ArrowDown") actions.focus();
    },
  });
  const controls = element(
    "span",
    { class: "controls" },
    by,
    chooser.button,
    ...choices.map(({ label }) => label),
    hot,
    zoom,
    folding,
    find,
  );

  /** @type {Record<string, () => void>} */
  const keys = { "/": () => find.select(), h: actions.hotPath, m: chooser.open, Backspace: actions.zoomOut };
  window.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLElement && event.target.matches("input, select, dialog *");
    if (panel.hidden || oneOf("tab", TABS) === "matrix" || isTyping || event.ctrlKey || event.metaKey || event.altKey)
      return;
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    if (event.key === "/") find.focus();
    keys[event.key]();
  });

  return {
    element: element(
      "div",
      { class: "toolbar" },
      element("span", { class: "choices", role: "group", "aria-label": "Presentation" }, ...tabs),
      controls,
      chooser.dialog,
    ),
    show() {
      const tab = oneOf("tab", TABS);
      for (const [index, button] of tabs.entries()) button.ariaPressed = String(TABS[index] === tab);
      const isMatrix = tab === "matrix";
      chooser.button.hidden = find.hidden = isMatrix;
      by.hidden = tab !== "flat";
      by.value = oneOf("by", GROUPINGS);
      hot.hidden = isMatrix || tab === "flat";
      folding.hidden = isMatrix || tab === "flame" || (tab === "flat" && !["file", "module"].includes(by.value));
      zoom.hidden = isMatrix || tab === "flat" || tab === "bottom-up";
      if (!typing && find.value !== (get("find") ?? "")) find.value = get("find") ?? "";
      for (const part of [chooser, ...choices]) part.show();
    },
  };
}
