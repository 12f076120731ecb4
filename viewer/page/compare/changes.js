// The table of changes. Each has a bar, over a band that shows its margin.

import { linkTo } from "../address.js";
import { element } from "../dom.js";
import { digits, spell } from "../units.js";

/** @type {Record<string, string>} */
const MEANINGS = {
  changed: "Beyond the margin",
  noise: "Chance could explain this",
  drift: "The machine's speed may vary this much between runs",
  moved: "Its cost went to other rows or came from them, as when code is renamed, split or inlined",
  same: "No difference",
};

/** @param {number} number */
function sign(number) {
  return number > 0 ? "+" : number < 0 ? "−" : "";
}

/** @param {number} change @param {string} unit @param {number} [total] */
export function signed(change, unit, total) {
  return sign(change) + spell(Math.abs(change), unit, total);
}

/** @param {number} before @param {number} after */
export function relative(before, after) {
  if (before && after >= 10 * before) return `${digits(after / before)}×`;
  return before ? `${sign(after - before)}${digits(100 * Math.abs(after / before - 1), 1)}%` : "";
}

/** @param {{before: number, after: number, verdict: string}} row */
export function tone({ before, after, verdict }) {
  return verdict !== "changed" ? "unsure" : after > before ? "worse" : "better";
}

/** @param {any} row @param {number} scale What reaches from the middle to an end. */
function bar({ before, after, margin }, scale) {
  const span = (/** @type {string} */ name, /** @type {number} */ from, /** @type {number} */ to) => {
    const [left, right] = [from, to].map((end) => Math.max(0, Math.min(100, 50 + (50 * end) / scale)));
    return element("i", { class: name, style: { left: `${left}%`, width: `${right - left}%` } });
  };
  const change = span("change", Math.min(0, after - before), Math.max(0, after - before));
  return element("div", { class: "swing", "aria-hidden": "true" }, span("margin", -margin, margin), change);
}

/** @param {any[]} rows @param {any} answer @param {string} title @param {boolean} isFlat */
export function changeTable(rows, { unit, metric }, title, isFlat) {
  const largest = Math.max(...rows.map(({ before, after }) => Math.max(before, after)));
  const scale = Math.max(rows[0].margin, ...rows.map(({ before, after }) => Math.abs(after - before))) || 1;
  const number = (/** @type {string} */ text) => element("td", { class: "number" }, text);
  const lines = rows.map((row) => {
    const { name, callers, where, before, after, margin, verdict, presence, context } = row;
    const link = linkTo({ view: "profile", metric, context, tab: isFlat ? "flat" : null });
    const path = callers.map((/** @type {string} */ caller) => ` ← ${caller}`).join("");
    return element(
      "tr",
      { class: tone(row) },
      element(
        "th",
        { scope: "row", title: name + path },
        presence !== "both" && element("span", { class: "tag" }, presence),
        context === null ? name : element("a", { href: link }, name),
        element("span", { class: "dim" }, path),
      ),
      element("td", { class: "dim where", title: where }, where),
      number(spell(before, unit, largest)),
      number(spell(after, unit, largest)),
      element("td", { class: "number toned" }, signed(after - before, unit, largest)),
      element("td", { class: "number toned" }, relative(before, after)),
      element("td", {}, bar(row, scale)),
      element("td", { class: "number dim" }, margin ? `±${spell(margin, unit, largest)}` : ""),
      element("td", { class: "toned", title: MEANINGS[verdict] }, verdict),
    );
  });
  const heads = [title, "Where", "Before", "After", "Change", "Percent", "", "Margin", "Verdict"].map((text, column) =>
    element("th", { scope: "col", class: column > 1 && column < 8 ? "number" : null }, text),
  );
  return element("table", {}, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...lines));
}
