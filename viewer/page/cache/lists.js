// The ranked problems, and the tables of loops, lines, functions and call paths.

import { element, emptyState } from "../dom.js";
import { bar } from "../overview/card.js";
import { digits, percent } from "../units.js";

/** @param {number | null} share */
export function shareOrBlank(share) {
  return share === null ? "" : percent(share);
}

/** @param {any} problem @param {number} index */
function problemParts({ title, evidence, advice, saved_misses, gain_share }, index) {
  return [
    element("h3", {}, `${index + 1}. ${title}`),
    element(
      "div",
      { class: "gain", title: "What fixing it could save" },
      element("b", {}, percent(gain_share)),
      "of the simulated cost",
      bar([[gain_share, "vermilion"]]),
    ),
    element("p", {}, `${evidence}. About ${digits(saved_misses)} misses could be saved.`),
    element("p", { class: "dim" }, advice),
  ];
}

/** @param {string[]} texts */
function numbers(texts) {
  return texts.map((text) => element("span", { class: "number" }, text));
}

/** @param {any} row */
function rowParts({ name, where, callers = [], accesses, misses, miss_ratio, utilisation, last_misses }) {
  const rest = ` ${[where, ...callers].join(" ← ")}`;
  return [
    element("span", { class: "name", title: name + rest }, name, element("span", { class: "dim" }, rest)),
    ...numbers([digits(accesses), digits(misses), ...[miss_ratio, utilisation].map(shareOrBlank), digits(last_misses)]),
  ];
}

/** @param {any} answer @param {string} tab @param {(index: number) => void} choose */
export function listOf(answer, tab, choose) {
  const isTable = tab !== "problems";
  /** @type {HTMLElement[]} */
  const options = answer.rows[tab].map((/** @type {any} */ row, /** @type {number} */ index) =>
    element(
      "div",
      { id: `cache-part-${index}`, role: "option", class: isTable ? "row" : "problem", onclick: () => choose(index) },
      ...(isTable ? rowParts(row) : problemParts(row, index)),
    ),
  );
  if (!options.length) {
    const nothing = `Nothing was found that could save ${100 * answer.least_share}% of the simulated cost.`;
    return [isTable ? emptyState("None of these accessed memory") : emptyState("No problems", nothing)];
  }
  if (!isTable) return options;
  const titles = numbers(["Accesses", "Misses", "Ratio", "Used", "LL misses"]);
  const more = [`${digits(answer.hidden[tab])} more: `, element("code", {}, `pyprof cache --table ${tab} -n 0`)];
  return [
    element("div", { class: "row head" }, element("span"), ...titles),
    ...options,
    answer.hidden[tab] > 0 && element("p", { class: "dim" }, ...more),
  ];
}
