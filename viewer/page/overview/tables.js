// The short tables of named regions, I/O and the heap.

import { linkTo } from "../address.js";
import { element } from "../dom.js";
import { digits, percent, spell } from "../units.js";
import { card } from "./card.js";

const INDENT = 14;
const MOST_INDENTS = 6;

/** @param {number | null} amount @param {string} unit */
function cell(amount, unit) {
  const text = amount === null ? "" : unit === "share" ? percent(amount) : spell(amount, unit);
  return element("td", { class: "number" }, text);
}

/** @param {any} table */
export function tableCard({ title, columns, units, rows, more, note, command }) {
  const heads = columns.map((/** @type {string} */ name) => element("td", { class: "number dim" }, name));
  const lines = rows.map((/** @type {any} */ { name, amounts, link, depth }) =>
    element(
      "tr",
      {},
      element(
        "th",
        { scope: "row", title: name, style: { "padding-left": `${INDENT * Math.min(depth, MOST_INDENTS)}px` } },
        element("a", { href: linkTo({ view: "profile", ...link }) }, name),
      ),
      ...units.map((/** @type {string} */ unit, /** @type {number} */ column) => cell(amounts[column], unit)),
    ),
  );
  return card(
    title,
    element("table", {}, element("tr", {}, element("td"), ...heads), ...lines),
    element(
      "div",
      { class: "links dim" },
      note && element("span", {}, note),
      more > 0 && element("span", {}, `${digits(more)} more`),
      element("code", {}, command),
    ),
  );
}
