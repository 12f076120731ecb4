// The simulated cache: problems or parts of the program on the left, and the chosen one's curve and source beside them.

import { adjust, get, getNumber, go } from "../address.js";
import { askOnce } from "../api.js";
import { element, fill } from "../dom.js";
import { digits, percent } from "../units.js";
import { createCurve } from "./curve.js";
import { createListing } from "./listing.js";
import { listOf } from "./lists.js";

const TABS = { problems: "Problems", loops: "Loops", lines: "Lines", functions: "Functions", paths: "Call paths" };

/** @param {any} answer */
function figures({ whole, simulation }) {
  /** @type {[string, number | null, (amount: number) => string][]} */
  const items = [
    ["accesses", whole.accesses, digits],
    ["miss the first level", whole.miss_ratio, percent],
    ["of fetched bytes are used", whole.utilisation, percent],
    ["miss the last level", whole.accesses ? whole.last_misses / whole.accesses : null, percent],
  ];
  return element(
    "div",
    { class: "figures" },
    ...items.map(
      ([label, amount, spell]) =>
        amount !== null && element("div", {}, element("b", {}, spell(amount)), element("span", {}, label)),
    ),
    element("p", {}, element("mark", {}, "Simulated"), simulation),
  );
}

/** @param {HTMLElement} panel */
export async function openCache(panel) {
  const answer = await askOnce("cache");
  const [curve, listing] = [createCurve(answer), createListing(answer)];
  const buttons = Object.entries(TABS).map(([name, title]) =>
    element("button", { onclick: () => go({ parts: name, part: null, problem: null }) }, title),
  );
  const list = element("div", { class: "parts", tabindex: 0, role: "listbox", onkeydown });
  fill(
    panel,
    figures(answer),
    element(
      "div",
      { class: "sides" },
      element("section", {}, element("div", { class: "toolbar" }, ...buttons), list),
      element("section", {}, curve.element, listing.element),
    ),
  );

  let tab = "";
  let chosen = 0;

  /** @param {number} part */
  function choose(part) {
    adjust({ part, problem: null });
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const last = answer.rows[tab].length - 1;
    const next = { ArrowUp: chosen - 1, ArrowDown: chosen + 1, Home: 0, End: last }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(last, next)));
  }

  return async () => {
    const names = Object.keys(TABS);
    const wanted = names.find((name) => name === get("parts")) ?? names[0];
    if (wanted !== tab) {
      tab = wanted;
      fill(list, ...listOf(answer, tab, choose));
      list.ariaLabel = buttons[names.indexOf(tab)].textContent;
    }
    for (const [index, button] of buttons.entries()) button.ariaPressed = String(names[index] === tab);

    /** @type {any[]} */
    const rows = answer.rows[tab];
    const linked = rows.findIndex(({ context }) => context === getNumber("problem", Number.NaN));
    chosen = Math.max(0, Math.min(rows.length - 1, Math.round(getNumber("part", linked))));
    const options = list.querySelectorAll("[role=option]");
    for (const [index, option] of options.entries()) option.ariaSelected = String(index === chosen);
    options[chosen]?.scrollIntoView({ block: "nearest" });
    list.setAttribute("aria-activedescendant", options[chosen]?.id ?? "");

    const row = rows[chosen] ?? answer.rows.loops[0];
    curve.show(row);
    await listing.show(row);
  };
}
