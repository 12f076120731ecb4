// A row of the table, and a cell of costs. They can show one row after another, which costs the browser far less
// than new elements do.

import { element, fill } from "../dom.js";
import { percent } from "../units.js";
import { badgeElements, labelOf, splitScope } from "./labels.js";

/** @typedef {import("./rows.js").Row} Row @typedef {import("./scene.js").Scene} Scene @typedef {import("./scene.js").Column} Column */

const THINNEST_BAR = 0.004; // of the total

/** Any change makes the browser look again, even one to the same value. @param {Element} node @param {string} name @param {string | null} value */
function setAttribute(node, name, value) {
  if (node.getAttribute(name) !== value) value === null ? node.removeAttribute(name) : node.setAttribute(name, value);
}

/** @param {Element} node @param {string} text @param {string} [wanted] Is marked in the text. */
function setText(node, text, wanted) {
  const at = wanted ? text.toLowerCase().indexOf(wanted.toLowerCase()) : -1;
  const { firstChild, lastChild } = node;
  if (wanted && at >= 0) {
    const stop = at + wanted.length;
    fill(node, text.slice(0, at), element("mark", {}, text.slice(at, stop)), text.slice(stop));
  } else if (!firstChild || firstChild !== lastChild) node.textContent = text;
  else if (firstChild.nodeValue !== text) firstChild.nodeValue = text;
}

/** In pixels. @param {Column} column */
export function widthOf({ cost, spell, name }) {
  return cost
    ? Math.max(112, 72 + Math.ceil(7.3 * spell(cost.total).length))
    : Math.max(90, 20 + Math.ceil(6.5 * name.length));
}

export class Cell {
  #amount = element("span", { class: "amount" });
  #share = element("span", { class: "share" });
  element = element("div", { role: "gridcell", class: "number" }, this.#amount, this.#share);

  /** @param {Column} column @param {Row} row */
  show({ of, spell, cost }, row) {
    const amount = of(row);
    const isMeasured = cost && amount > 0;
    const [text, share] = [isMeasured || !cost ? spell(amount) : "", isMeasured ? cost.share(amount) : 0];
    setAttribute(this.element, "data-value", String(amount));
    setAttribute(this.element, "title", isMeasured ? text : null);
    setAttribute(this.element, "class", !cost ? "number derived" : share < THINNEST_BAR ? "number" : "number barred");
    this.element.style.backgroundSize = share < THINNEST_BAR ? "" : `${94 * share}% calc(100% - 4px)`;
    setText(this.#amount, text);
    setText(this.#share, isMeasured ? percent(share) : "");
    return this;
  }
}

export class TableRow {
  #scope = element("span", { class: "scope" });
  #own = element("span", { class: "own" });
  #where = element("span", { class: "where" });
  #label = element(
    "div",
    { role: "gridcell" },
    element("span", { class: "twisty" }),
    this.#scope,
    this.#own,
    this.#where,
  );
  /** @type {HTMLElement[]} */
  #badges = [];

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.cells = scene.columns.map(() => new Cell());
    for (const [index, cell] of this.cells.entries()) cell.element.style.width = `${widthOf(scene.columns[index])}px`;
    this.element = element("div", { role: "row" }, this.#label, ...this.cells.map((cell) => cell.element));
  }

  /** @param {Row} row @param {Record<string, string | null>} attributes */
  show(row, attributes) {
    const { tree, columns, search, isTopDown } = this.scene;
    const { name, where, badges, family } = labelOf(tree, row);
    const [scope, own] = splitScope(name);
    const isWhereSaid = name.includes(where) || (row.is === "loop" && isTopDown);
    for (const key of Object.keys(attributes)) setAttribute(this.element, key, attributes[key]);
    setAttribute(this.#label, "class", `name ${family}${row.is === "caller" ? " caller" : ""}`);
    setAttribute(this.#label, "title", `${name}\n${where}`);
    setText(this.#scope, scope, search?.text);
    setText(this.#own, own, search?.text);
    setText(this.#where, isWhereSaid ? "" : where, search?.text);
    for (const badge of this.#badges) badge.remove();
    this.#badges = badgeElements(badges.filter(([text]) => text !== "scalar" || !isTopDown));
    this.#where.before(...this.#badges);
    for (const [index, cell] of this.cells.entries()) cell.show(columns[index], row);
  }

  /** @param {number} pixels */
  indent(pixels) {
    this.#label.style.paddingLeft = `${Math.max(0, pixels)}px`;
  }
}
