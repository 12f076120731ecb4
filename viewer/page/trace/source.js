// Gets pictures of the trace: from the server, or by sampling the reduced trace of an HTML file.

import { ask, askOnce, isStandalone } from "../api.js";

/**
 * Times are nanoseconds from the start of the run.
 * @typedef {{rows: number[], start: number, end: number, columns: number}} Window
 * @typedef {{context: Int32Array, caller: Uint32Array, phase: Uint32Array, function: Int32Array, is_inlined: Uint8Array,
 *   file: Int32Array, line: Int32Array, files: string[], names: string[], family: Int32Array, shade: Int32Array}} Frames
 *   Frame `n` is at index `n - 1`, since 0 stands for none.
 * @typedef {{window: Window, cells: Uint32Array, frames: Frames}} Picture
 * @typedef {{from_row: ArrayLike<number>, from_ns: ArrayLike<number>, to_row: ArrayLike<number>,
 *   to_ns: ArrayLike<number>, total: number}} Links
 * @typedef {{window: Window, cells: Uint32Array | null, links: Links, kinds: string[], most_ns: number,
 *   total_ns: number, full: number, links_left_out?: number, steps?: Steps | null}} Overlay
 * @typedef {{first: Int32Array, edge: Float64Array, value: Uint32Array, coarsest_ns: number}} Steps
 */

const GOLDEN = (Math.sqrt(5) - 1) / 2;

/** Shares from 0 to 1 that follow no rhythm. @param {number} index */
export function scatter(index) {
  return (index * GOLDEN) % 1;
}

/** The instant that a cell shows, as in pictures.py. @param {Window} window @param {number} row @param {number} column */
export function instant({ start, end, columns }, row, column) {
  return start + Math.floor((column + scatter(column + row)) * ((end - start) / columns));
}

/** The column that holds a time, or -1. @param {Window} window @param {number} time */
export function columnAt({ start, end, columns }, time) {
  return time < start || time > end
    ? -1
    : Math.min(Math.floor(((time - start) / (end - start)) * columns), columns - 1);
}

/** @param {Steps} steps @param {Window} window */
function sample({ first, edge, value }, window) {
  const cells = new Uint32Array(window.rows.length * window.columns);
  window.rows.forEach((row, line) => {
    for (let column = 0, step = first[row]; column < window.columns; column++) {
      const time = instant(window, row, column);
      while (step + 1 < first[row + 1] && edge[step + 1] <= time) step++;
      cells[line * window.columns + column] = value[step];
    }
  });
  return cells;
}

/** As in overlays.py. @param {Links} links @param {Window} window @param {number} most @returns {Links} */
function within(links, { rows, start, end }, most) {
  const drawn = new Set(rows);
  const found = Array.from(links.to_ns, (_, link) => link)
    .filter((link) => links.from_ns[link] <= end && links.to_ns[link] >= start)
    .filter((link) => drawn.has(links.from_row[link]) && drawn.has(links.to_row[link]));
  const [from_row, from_ns, to_row, to_ns] = [links.from_row, links.from_ns, links.to_row, links.to_ns].map((column) =>
    found.slice(0, most).map((link) => column[link]),
  );
  return { from_row, from_ns, to_row, to_ns, total: found.length };
}

/** @param {Window} window @returns {Promise<Picture>} */
export async function pictureOf(window) {
  if (!isStandalone) return { window, ...(await ask("trace/picture", { ...window, rows: window.rows.join() })) };
  const { steps, frames } = await askOnce("trace/stored");
  return { window, frames, cells: sample(steps, window) };
}

/** @param {string} name @param {Window} window @param {number} mostLinks @returns {Promise<Overlay>} */
export async function overlayOf(name, window, mostLinks) {
  if (!isStandalone) return { window, ...(await ask("trace/overlay", { ...window, rows: window.rows.join(), name })) };
  const stored = await askOnce("trace/stored", { name });
  const cells = stored.steps && sample(stored.steps, window);
  return { ...stored, window, cells, links: stored.links && within(stored.links, window, mostLinks) };
}

/**
 * Keeps the answer for the window that was last wanted. One question is under way at a time, so a burst of zooms
 * never queues up.
 * @template Answer
 */
export class Latest {
  /** @type {Answer | null} */
  answer = null;
  /** @type {Window | null} */
  #wanted = null;
  #answered = "null";
  /** @type {Promise<void> | null} */
  #running = null;

  /** @param {(window: Window) => Promise<Answer>} fetch @param {() => void} onAnswer */
  constructor(fetch, onAnswer) {
    this.fetch = fetch;
    this.onAnswer = onAnswer;
  }

  get isCurrent() {
    return this.#answered === JSON.stringify(this.#wanted);
  }

  /** @param {Window | null} window */
  want(window) {
    this.#wanted = window;
    if (!window) [this.answer, this.#answered] = [null, "null"];
    if (!this.isCurrent) this.#running ??= this.#catchUp();
    return this.#running;
  }

  async #catchUp() {
    try {
      while (this.#wanted && !this.isCurrent) {
        const window = this.#wanted;
        const answer = await this.fetch(window);
        if (!this.#wanted) return;
        [this.answer, this.#answered] = [answer, JSON.stringify(window)];
        this.onAnswer();
      }
    } finally {
      this.#running = null;
    }
  }
}
