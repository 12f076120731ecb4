// What the address says of the trace, and the ways to change it.

import { adjust, get, getNumber, go } from "../address.js";
import { Strips } from "./regions.js";
import { filterRows, rowNames } from "./rows.js";

/**
 * @typedef {{rows: import("./rows.js").Row[], surveyed: number[], span_ns: number, records: number, period_ns: number,
 *   has_waits: boolean, has_links: boolean, families: string[], most_links: number, refusal: string | null,
 *   bands: import("./regions.js").Bands | null, has_heap: boolean, first_ns: number}} Outline
 */

export const OVERLAYS = ["path", "waiting", "blame"];
const SHORTEST_NS = 100;

/** @param {number} number @param {number} least @param {number} most */
export function clamp(number, least, most) {
  return Math.max(least, Math.min(number, most));
}

/** @param {number} nanoseconds */
function seconds(nanoseconds) {
  return (nanoseconds / 1e9).toFixed(9).replace(/\.?0+$/, "");
}

export class State {
  start = 0;
  end = 1;
  depth = 0; // 0 shows the phases
  /** @type {string | null} */
  filter = null;
  /** @type {number[]} The rows that pass the filter */
  listed = [];
  /** @type {number[]} Those of them that are on the screen */
  visible = [];
  scroll = 0;
  row = 0;
  /** @type {number | null} */
  cursor = null;
  colours = "";
  /** @type {string[]} With "arrows" */
  overlays = [];

  /** @param {Outline} outline */
  constructor(outline) {
    this.outline = outline;
    this.names = rowNames(outline.rows);
    this.strips = outline.bands && new Strips(outline.bands);
  }

  read() {
    const span = this.outline.span_ns;
    /** @param {string} key @param {number} fallback */
    const time = (key, fallback) => clamp(Math.round(1e9 * getNumber(key, fallback / 1e9)), 0, span);
    [this.start, this.end] = [time("from", this.outline.first_ns), time("to", span)];
    if (this.end <= this.start) [this.start, this.end] = [0, span];
    this.cursor = getNumber("cursor", -1) < 0 ? null : time("cursor", 0);
    this.depth = Math.max(Math.floor(getNumber("depth", 0)), 0);
    this.colours = get("colours") ?? "";
    this.overlays = OVERLAYS.filter((name) => get("overlay")?.split(",").includes(name));
    if (getNumber("arrows", 0)) this.overlays.push("arrows");

    const filter = get("rows") ?? "";
    if (filter !== this.filter) this.listed = filterRows(this.outline.rows, this.names, filter);
    this.filter = filter;
    const shown = clamp(Math.floor(getNumber("shown", this.listed.length)), 1, this.listed.length);
    this.scroll = clamp(Math.floor(getNumber("scroll", 0)), 0, this.listed.length - shown);
    this.visible = this.listed.slice(this.scroll, this.scroll + shown);
    const row = getNumber("row", -1);
    this.row = this.listed.includes(row) ? row : this.listed[0];
  }

  get length() {
    return this.end - this.start;
  }

  /** The keys for an interval, which is moved into the run. @param {number} start @param {number} length */
  interval(start, length) {
    const span = this.outline.span_ns;
    const kept = Math.min(Math.max(Math.round(length), SHORTEST_NS), span);
    const from = clamp(Math.round(start), 0, span - kept);
    return kept === span ? { from: null, to: null } : { from: seconds(from), to: seconds(from + kept) };
  }

  /** The keys for some of the listed rows. @param {number} first @param {number} number */
  range(first, number) {
    const shown = clamp(Math.round(number), 1, this.listed.length);
    const scroll = clamp(Math.round(first), 0, this.listed.length - shown);
    return { scroll: scroll || null, shown: shown === this.listed.length ? null : shown };
  }

  /** Around a time: by default the cursor if it is in view, else the middle. @param {number} factor @param {number} [around] */
  zoom(factor, around) {
    const hasCursor = this.cursor !== null && this.cursor >= this.start && this.cursor <= this.end;
    const fixed = around ?? (hasCursor ? Number(this.cursor) : this.start + this.length / 2);
    const length = Math.max(this.length / factor, SHORTEST_NS);
    adjust(this.interval(fixed - ((fixed - this.start) * length) / this.length, length));
  }

  /** @param {number} share of the screen */
  pan(share) {
    adjust(this.interval(this.start + share * this.length, this.length));
  }

  /** @param {number} factor @param {number} [around] an index among the visible rows */
  zoomRows(factor, around = Math.max(this.visible.indexOf(this.row), 0)) {
    const shown = this.visible.length;
    const next = factor > 1 ? Math.floor(shown / factor) : Math.ceil(shown / factor);
    adjust(this.range(this.scroll + around - (around * next) / shown, next));
  }

  /** @param {number} rows */
  scrollBy(rows) {
    adjust(this.range(this.scroll + rows, this.visible.length));
  }

  reset() {
    go({ from: null, to: null, scroll: null, shown: null });
  }

  /** Brings both into view. @param {number} row @param {number} time */
  point(row, time) {
    const [index, shown] = [this.listed.indexOf(row), this.visible.length];
    const cursor = clamp(Math.round(time), 0, this.outline.span_ns);
    adjust({
      row,
      cursor: seconds(cursor),
      ...this.range(clamp(this.scroll, index - shown + 1, index), shown),
      ...this.interval(clamp(this.start, cursor - this.length, cursor), this.length),
    });
  }

  /** @param {string} name */
  toggle(name) {
    const isOn = (/** @type {string} */ other) => this.overlays.includes(other) !== (other === name);
    go({ overlay: OVERLAYS.filter(isOn).join() || null, arrows: isOn("arrows") ? 1 : null });
  }
}
