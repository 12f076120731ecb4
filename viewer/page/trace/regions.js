// Paints the bands of named regions along the top of each row.

import { css, pixel } from "./colours.js";
import { eachRun, label } from "./drawing.js";

/** @typedef {{names: string[], outer: ArrayLike<number>}} Bands Band `n` is at index `n - 1`, since 0 stands for none. */

const MOST_LEVELS = 3;
const LEVEL_HEIGHT = 15;
const LABELLED_LEVEL = 12;
const MOST_OF_A_ROW = 0.5;
// Pale, so that they are not taken for code.
const PALETTE = ["#e4d7f5", "#d2ecd9", "#fbe3c4", "#d3e6f5", "#f6d5dc", "#eeeec0", "#cfecea", "#e3dcd2"];

/** Outermost first. @param {Bands} bands @param {number} band */
export function nestOf({ outer }, band) {
  const nest = [];
  for (let next = band; next; next = outer[next - 1]) nest.push(next);
  return nest.reverse();
}

export class Strips {
  /** @param {Bands} bands */
  constructor(bands) {
    this.bands = bands;
    const numbers = new Map([...new Set(bands.names)].map((name, index) => [name, index]));
    const palette = PALETTE.map(pixel);
    this.colour = bands.names.map((name) => palette[Number(numbers.get(name)) % palette.length]);
    /** A deeper nest keeps its outermost regions and its innermost. */
    this.shown = [[], ...bands.names.map((_, index) => nestOf(bands, index + 1))].map((nest) =>
      nest.length > MOST_LEVELS ? [...nest.slice(0, MOST_LEVELS - 1), ...nest.slice(-1)] : nest,
    );
    this.levels = this.shown.reduce((most, nest) => Math.max(most, nest.length), 0);
  }

  /** How much taller a row should be for them. */
  get height() {
    return this.levels * LEVEL_HEIGHT;
  }

  /** How much they take of a row. @param {number} rowHeight */
  room(rowHeight) {
    return this.levels * Math.min(LEVEL_HEIGHT, Math.floor((rowHeight * MOST_OF_A_ROW) / this.levels));
  }

  /** @param {CanvasRenderingContext2D} pen @param {Uint32Array} cells one for each pixel @param {number} top @param {number} room */
  paint(pen, cells, top, room) {
    const pitch = room / this.levels;
    const size = pitch > 3 ? pitch - 1 : pitch;
    for (let level = 0; level < this.levels && pitch; level++) {
      const keys = cells.map((band) => this.shown[band][level] ?? 0);
      const y = top + level * pitch;
      eachRun(keys, (from, to) => {
        if (!keys[from]) return;
        const colour = this.colour[keys[from] - 1];
        pen.fillStyle = css(colour);
        pen.fillRect(from, y, to - from, size);
        if (pitch >= LABELLED_LEVEL) label(pen, this.bands.names[keys[from] - 1], from, to, y + size / 2 + 1, colour);
      });
    }
  }
}
