// The top-down, bottom-up and flat tables.

import { go } from "../address.js";
import { element, emptyState, fill } from "../dom.js";
import { TableRow, widthOf } from "./cells.js";
import { VirtualList } from "./list.js";
import { Outline } from "./outline.js";
import { select, zoomTo } from "./scene.js";

/** @typedef {import("./rows.js").Row} Row @typedef {import("./scene.js").Scene} Scene @typedef {import("./scene.js").Column} Column */

const ROW_HEIGHT = 22;
const [WIDEST_INDENT, NARROWEST_INDENT] = [14, 6];
const SLIDE = 8; // levels
const LEAST_NAME_WIDTH = 300;
const INDENT_SHARE = 0.4; // of the room for names
const MOST_OPENED = 1_000_000;
// The callers of a function, all the way up, grow with the square of the tree's depth.
const MOST_CALLERS_OPENED = 20_000;

/** The table scrolls sideways if it gets less. @param {Column[]} columns */
export function leastWidth(columns) {
  return columns.reduce((sum, column) => sum + widthOf(column), LEAST_NAME_WIDTH);
}

export function createTable() {
  /** @type {Outline} */
  let outline;
  /** @type {Row | null} */
  let selected = null;
  let deepest = 0;
  let first = 0; // the depth of the outermost rows
  /** @type {WeakMap<Element, TableRow>} */
  const tableRows = new WeakMap();
  let numbersWidth = 0;

  const list = new VirtualList(
    { class: "costs", role: "treegrid", "aria-label": "Costs", onkeydown, onmousedown },
    ROW_HEIGHT,
    rowElement,
    fitIndents,
  );
  const message = element("div", { class: "message", role: "status" });

  /** @param {number} start @param {Element[]} shown */
  function fitIndents(start, shown) {
    if (!outline) return;
    const rows = outline.rows.slice(start, start + shown.length);
    const room = INDENT_SHARE * Math.max(LEAST_NAME_WIDTH, list.width - numbersWidth);
    const step = Math.floor(Math.max(NARROWEST_INDENT, Math.min(WIDEST_INDENT, room / (deepest - first))));
    // Where even narrow indents leave no room, the outer levels slide out to the left.
    const excess = Math.max(0, ...rows.map((row) => row.depth - first - room / step));
    const base = first + SLIDE * Math.ceil(excess / SLIDE);
    for (const [at, row] of rows.entries()) tableRows.get(shown[at])?.indent((row.depth - base) * step);
  }

  /** @param {number} index @param {Element} [spare] */
  function rowElement(index, spare) {
    const row = outline.rows[index];
    const used = spare && tableRows.get(spare);
    const tableRow = used?.scene === outline.scene ? used : new TableRow(outline.scene);
    tableRows.set(tableRow.element, tableRow);
    tableRow.show(row, {
      id: row === selected ? `cost-row-${index}` : null,
      "aria-rowindex": String(index + 2),
      "aria-level": String(row.depth - first + 1),
      "aria-selected": String(row === selected),
      "aria-expanded": outline.below(row).length ? String(outline.open.has(row)) : null,
    });
    return tableRow.element;
  }

  /** @param {Scene} scene */
  function heading({ columns, order, byName, isReversed, tab, by }) {
    /** @param {string} key @param {boolean} isSorted @param {string} title @param {(Node | string)[]} content */
    const header = (key, isSorted, title, ...content) => {
      const direction = isSorted && (isReversed === (key === "name") ? "descending" : "ascending");
      const onclick = () => go({ sort: isSorted && !isReversed ? `-${key}` : key });
      const attributes = { role: "columnheader", class: key === "name" ? "name" : "number", "aria-sort": direction };
      return element("div", attributes, element("button", { onclick, title, "data-key": key }, ...content));
    };
    const title = { "top-down": "Calling context", "bottom-up": "Function and its callers" }[tab] ?? by;
    const focused = list.head.querySelector(":focus")?.getAttribute("data-key");
    const headers = columns.map((column) => {
      const names = [element("small", {}, column.name), element("span", {}, column.side)];
      return header(column.key, column === order && !byName, column.description, ...names);
    });
    fill(
      list.head,
      element("div", { role: "row" }, header("name", byName, "Sort by name", element("span", {}, title)), ...headers),
    );
    for (const button of list.head.querySelectorAll("button")) if (button.dataset.key === focused) button.focus();
    const widths = columns.map(widthOf);
    numbersWidth = leastWidth(columns) - LEAST_NAME_WIDTH;
    list.element.style.setProperty("--columns", `minmax(0, 1fr) ${widths.map((width) => `${width}px`).join(" ")}`);
    list.element.style.setProperty("--least", `${leastWidth(columns)}px`);
  }

  function refresh() {
    const { rows, scene } = outline;
    first = rows[0]?.depth ?? 0;
    deepest = rows.reduce((most, row) => Math.max(most, row.depth), first + 1);
    list.setLength(rows.length);
    list.element.ariaRowCount = String(rows.length + 1);
    list.element.hidden = rows.length === 0;
    const name = scene.main.metric.name;
    if (rows.length) fill(message, outline.isCutShort && element("p", {}, "There are too many rows to open them all."));
    else if (scene.search)
      fill(message, emptyState("Nothing matches", `No row with ${name} has “${scene.search.text}” in its name.`));
    else {
      const what = scene.tab === "flat" ? `No ${scene.by}` : "Nothing";
      fill(message, emptyState(`${what} has any ${name} here`, "Try another metric, or other ranks and threads."));
    }
  }

  /** @param {Row} row @param {boolean} wanted */
  function setOpen(row, wanted) {
    if (!wanted) outline.open.delete(row);
    // A chain without choices opens in one step.
    for (let at = row; wanted; at = outline.below(at)[0]) {
      outline.open.add(at);
      if (outline.below(at).length !== 1) break;
    }
    outline.arrange();
    refresh();
    list.draw();
  }

  /** @param {Row | null} top Null for the whole table. @param {boolean} wanted */
  function setAllOpen(top, wanted) {
    if (wanted) outline.openAll(top, outline.scene.isTopDown ? MOST_OPENED : MOST_CALLERS_OPENED, () => true);
    else outline.open.clear();
    outline.arrange();
    refresh();
    const at = selected ? outline.rows.indexOf(selected) : -1;
    if (at >= 0) list.reveal(at);
    list.draw();
  }

  /** Rows are redrawn between the two clicks of a double one, so it is told by its count. @param {MouseEvent} event */
  function onmousedown(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const row = outline.rows[Number(target.closest("[aria-rowindex]")?.ariaRowIndex) - 2];
    if (!row || event.button) return;
    event.preventDefault();
    list.element.focus();
    if (target.matches(".twisty") || event.detail === 2) setOpen(row, !outline.open.has(row));
    select(outline.scene, row);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.target !== list.element || event.ctrlKey || event.metaKey || event.altKey) return;
    const { rows, scene } = outline;
    const at = selected ? rows.indexOf(selected) : -1;
    const row = rows[at];
    const [canOpen, isOpen] = [row && outline.below(row).length > 0, outline.open.has(row)];
    /** @param {number} index */
    const move = (index) => select(scene, rows[Math.max(0, Math.min(rows.length - 1, index))]);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => move(at + 1),
      ArrowUp: () => move(at - 1),
      PageDown: () => move(at + list.rowsInSight),
      PageUp: () => move(at - list.rowsInSight),
      Home: () => move(0),
      End: () => move(rows.length),
      ArrowRight: () => canOpen && (isOpen ? move(at + 1) : setOpen(row, true)),
      ArrowLeft: () => (canOpen && isOpen ? setOpen(row, false) : row?.parent && move(rows.indexOf(row.parent))),
      " ": () => canOpen && setOpen(row, !isOpen),
      Enter: () => row && scene.isTopDown && zoomTo(row),
      "*": () => setAllOpen(row, true),
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }

  return {
    element: element("div", { class: "table" }, list.element, message),
    focus: () => list.element.focus(),
    setAllOpen,

    /** @param {Scene} scene @param {import("./scene.js").Selected} selection */
    show(scene, { row, isChosen }) {
      const isNew = outline?.scene !== scene;
      const isHidden = row && row !== selected && !scene.search && !scene.hasCost(row);
      if (isNew || isHidden) {
        outline = new Outline(scene, isChosen ? row : null);
        heading(scene);
      }
      const hasMoved = isNew || row !== selected;
      selected = row;
      const at = !row ? -1 : hasMoved && !scene.search ? outline.reveal(row) : outline.rows.indexOf(row);
      refresh();
      if (isNew) list.scrollTo(0);
      if (hasMoved && at >= 0 && (isChosen || scene.isTopDown)) list.reveal(at);
      list.element.setAttribute("aria-activedescendant", at < 0 ? "" : `cost-row-${at}`);
      list.draw();
    },

    /** Also if it is selected already. @param {Row} row */
    reveal(row) {
      const at = outline.reveal(row);
      refresh();
      list.reveal(at);
      list.draw();
    },

    /** @param {number} direction */
    nextMatch(direction) {
      const { rows, scene } = outline;
      const matching = rows.filter((row) => row === selected || scene.search?.matches(row));
      const at = selected ? matching.indexOf(selected) : -1;
      const next = matching.at((Math.max(at, direction < 0 ? 0 : -1) + direction) % matching.length);
      if (next) select(scene, next);
    },
  };
}
