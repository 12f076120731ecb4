// Which rows of a table are open, and in what order they stand.

import { nameOf } from "./labels.js";
import { pathTo } from "./rows.js";
import { isLibraryCall } from "./scene.js";
import { LINE } from "./tree.js";

/** @typedef {import("./rows.js").Row} Row @typedef {import("./scene.js").Scene} Scene */

const OPEN_AT_FIRST = 0.1; // of the cost in view
const MOST_OPENED_BY_SEARCH = 2000;

/** Opened rows outlast changes of the metric, the order and the ranks. @type {WeakMap<object, Set<Row>>} */
const openRows = new WeakMap();
/** The costs whose heavy rows have been opened, which happens once. */
const introduced = new WeakSet();

export class Outline {
  /** @type {Map<Row | null, Row[]>} */
  #sorted = new Map();
  /** Under a search: the number of hits before each context. @type {Int32Array | null} */
  #hits = null;
  /** @type {Set<Row>} */
  #pinned = new Set();
  /** @type {Row[]} */
  rows = [];
  isCutShort = false;

  /** @param {Scene} scene @param {Row | null} pinned It is shown even if it has no cost. */
  constructor(scene, pinned) {
    this.scene = scene;
    const { tree, search, main, view, isTopDown } = scene;
    if (!search) this.#pinned = new Set(pathTo(pinned));
    this.open = (search ? null : openRows.get(view)) ?? new Set();
    if (search && isTopDown) {
      const hits = new Int32Array(tree.size + 1);
      for (let at = 0; at < tree.size; at++)
        hits[at + 1] = hits[at] + (tree.kind[at] !== LINE && search.isHit(at) && main.under(at) > 0 ? 1 : 0);
      this.#hits = hits;
    }
    if (search) this.openAll(null, MOST_OPENED_BY_SEARCH, (row) => !search.matches(row) && this.#leadsToHit(row));
    else if (isTopDown && !introduced.has(main)) {
      introduced.add(main);
      const least = OPEN_AT_FIRST * main.running[tree.size];
      this.openAll(
        null,
        Infinity,
        (row) => row === scene.zoom || (main.inclusive(row) >= least && !isLibraryCall(tree, row)),
      );
    }
    if (!search) openRows.set(view, this.open);
    this.arrange();
  }

  /** @param {Row} row */
  #leadsToHit(row) {
    const { tree, search } = this.scene;
    const hits = this.#hits;
    if (hits) return row.members.some((member) => hits[tree.end[member]] > hits[member]);
    if (row.is === "file" || row.is === "module") return row.members.some((member) => search?.isHit(member));
    return false;
  }

  /** @param {Row | null} parent */
  below(parent) {
    let rows = this.#sorted.get(parent);
    if (rows) return rows;
    const { tree, view, search, order, byName, isReversed, main, hasCost, tab } = this.scene;
    rows = this.scene.below(parent);
    if (this.#pinned.size && (parent ? this.#pinned.has(parent) : !this.scene.zoom))
      rows.push(...view.below(parent).filter((row) => this.#pinned.has(row) && !hasCost(row)));
    if (search && !pathTo(parent).some(search.matches)) {
      /** In a flat table, a loop is also found by its function. @param {Row} row */
      const isInHit = (row) => tab === "flat" && row.is === "loop" && search.functions[tree.func[row.places[0]]];
      rows = rows.filter((row) => search.matches(row) || this.#leadsToHit(row) || isInHit(row));
    }
    const sign = isReversed ? -1 : 1;
    const keyed = rows.map((row) => ({
      row,
      name: byName ? nameOf(tree, row).toLowerCase() : "",
      value: byName ? 0 : sign * order.of(row),
      tie: main.inclusive(row),
    }));
    for (const one of keyed) if (Number.isNaN(one.value)) one.value = -Number.MAX_VALUE;
    keyed.sort((a, b) => (a.name === b.name ? b.value - a.value || b.tie - a.tie : a.name < b.name ? -sign : sign));
    rows = keyed.map(({ row }) => row);
    this.#sorted.set(parent, rows);
    return rows;
  }

  /** Visits rows from top to bottom, and enters those for which `visit` says so. @param {Row[]} start @param {(row: Row) => boolean} visit */
  #walk(start, visit) {
    const waiting = start.toReversed();
    for (let row = waiting.pop(); row; row = waiting.pop()) {
      if (!visit(row)) continue;
      const children = this.below(row);
      for (let index = children.length - 1; index >= 0; index--) waiting.push(children[index]);
    }
  }

  /** @param {Row | null} top @param {number} most @param {(row: Row) => boolean} isWanted */
  openAll(top, most, isWanted) {
    let left = most;
    this.#walk(top ? [top] : this.below(null), (row) => isWanted(row) && left-- > 0 && Boolean(this.open.add(row)));
    this.isCutShort = left < 0;
  }

  arrange() {
    this.rows = [];
    this.#walk(this.below(null), (row) => {
      this.rows.push(row);
      return this.open.has(row);
    });
  }

  /** Opens the way to a row, and gives its place. @param {Row} row */
  reveal(row) {
    const closed = pathTo(row.parent).filter((above) => !this.open.has(above));
    for (const above of closed) this.open.add(above);
    if (closed.length) this.arrange();
    return this.rows.indexOf(row);
  }
}
