// Paints the ruler, the summary of all rows, and the depth view of one.

import { freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { digits } from "../units.js";
import { colouringOf, mix, nameOf, pixel, stackOf } from "./colours.js";
import { columnsOnScreen, eachRun, label, withPixels } from "./drawing.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./source.js").Picture} Picture */

const LEVEL_HEIGHT = 22;
const LABELLED_LEVEL = 13;
const FADING = 0.78;

/** With enough decimals to tell instants so far apart. @param {number} time @param {number} step @param {number} largest */
export function spellInstant(time, step, largest) {
  const [scale, unit] = largest >= 1e9 ? [1e9, "s"] : largest >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const decimals = Math.max(Math.ceil(Math.log10(scale / Math.max(step, 1)) - 1e-9), 0);
  return `${digits(time / scale, decimals)} ${unit}`;
}

/** Its top edge shows where the interval lies in the run. @param {HTMLCanvasElement} canvas @param {State} state */
export function paintRuler(canvas, state) {
  const { pen, width, height } = freshCanvas(canvas);
  const span = state.outline.span_ns;
  if (state.length < span) {
    pen.fillStyle = colour("border");
    pen.fillRect(0, 2, width, 4);
    pen.fillStyle = colour("accent");
    pen.fillRect(Math.min((state.start / span) * width, width - 4), 2, Math.max((state.length / span) * width, 4), 4);
  }
  const room = pen.measureText(spellInstant(state.end, state.length / 20, state.end)).width + 36;
  const least = (state.length * room) / Math.max(width, room);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = Math.max(power * Number([1, 2, 5, 10].find((factor) => factor * power >= least)), 1);
  pen.fillStyle = colour("dim");
  for (let time = Math.ceil(state.start / step) * step; time <= state.end; time += step) {
    const [x, text] = [Math.round(((time - state.start) / state.length) * width), spellInstant(time, step, state.end)];
    pen.fillRect(x, height - 14, 1, 14);
    if (x + 4 + pen.measureText(text).width <= width) pen.fillText(text, x + 4, height - 9);
  }
}

/** Stacks each column's shares of the rows. @param {HTMLCanvasElement} canvas @param {State} state @param {Picture} picture */
export function paintSummary(canvas, state, { window, cells, frames }) {
  const { pen, width, height } = freshCanvas(canvas);
  const { entries, entry } = colouringOf(frames, state);
  const order = [...entries.keys()].sort((one, other) => {
    const [a, b] = [entries[one], entries[other]];
    return Number(a.isFaded) - Number(b.isFaded) || a.family - b.family || (a.name < b.name ? -1 : 1);
  });
  const place = new Uint32Array(entries.length);
  for (const [index, id] of order.entries()) place[id] = index;
  const onScreen = columnsOnScreen(window, state, width);
  // Where there are more columns than pixels, a pixel sums all of its own.
  const each = Math.max(Math.round((window.columns * state.length) / (window.end - window.start) / width), 1);
  const counts = new Uint32Array(entries.length);

  withPixels(pen, width, height, (pixels) => {
    pixels.fill(pixel("panel"));
    for (let x = 0; x < width; x++) {
      if (onScreen[x] < 0) continue;
      const first = Math.max(onScreen[x] - (each >> 1), 0);
      const last = Math.min(first + each, window.columns);
      const present = [];
      for (let offset = 0; offset < cells.length; offset += window.columns)
        for (let column = first; column < last; column++) {
          const id = entry[cells[offset + column]];
          if (id && !counts[id]++) present.push(place[id]);
        }
      let [sum, y] = [0, 0];
      for (const index of Uint32Array.from(present).sort()) {
        sum += counts[order[index]];
        counts[order[index]] = 0;
        const top = Math.round((sum / (window.rows.length * (last - first))) * height);
        for (; y < top; y++) pixels[(height - 1 - y) * width + x] = entries[order[index]].colour;
      }
    }
  });
}

/**
 * One row's call stacks, outermost at the top. Gives a function that finds the frame and depth at a point.
 * @param {HTMLCanvasElement} canvas @param {HTMLCanvasElement} margin @param {State} state @param {Picture} picture
 */
export function paintDepths(canvas, margin, state, { window, cells, frames }) {
  const { pen, width, height } = freshCanvas(canvas);
  const { ownColour, shown } = colouringOf(frames, state);
  const stacks = Array.from(columnsOnScreen(window, state, width), (at) => stackOf(frames, at < 0 ? 0 : cells[at]));
  const depths = stacks.map((stack) => stack.length).filter(Boolean);
  depths.sort((a, b) => a - b);
  /** The functions of a level, counted from 1. @param {number} level */
  const keysAt = (level) => stacks.map((stack) => (stack[level] ? frames.function[stack[level] - 1] + 1 : 0));

  // When room is short, the rare deepest levels go, and then the outer ones in which nothing happens.
  const fitting = Math.floor(height / (LABELLED_LEVEL + 2));
  const deepest = depths.at(-1) ?? 0;
  const last = Math.min(deepest, Math.max(depths[Math.floor(0.9 * depths.length)] ?? 0, fitting));
  let first = 0;
  for (; last - first > fitting; first++) {
    const keys = keysAt(first + 1).filter(Boolean);
    const usual = keys.toSorted((a, b) => a - b)[keys.length >> 1];
    if (keys.filter((key) => key === usual).length < 0.8 * depths.length) break;
  }
  const pitch = Math.max(Math.min(Math.floor(height / (last - first)), LEVEL_HEIGHT), 2);
  const size = pitch > 4 ? pitch - 1 : pitch;
  const levels = Math.min(last - first, Math.floor(height / pitch));

  const blank = pixel("background");
  /** @type {(() => void)[]} */
  const labels = [];
  withPixels(pen, width, height, (pixels) => {
    for (let level = 0; level < levels; level++)
      eachRun(keysAt(first + level), (from, to) => {
        const frame = stacks[from][first + level];
        if (!frame) return;
        // Only what the timeline shows is in full colour, so that the legend serves both.
        const inTimeline = stacks.slice(from, to).filter((stack) => shown[stack.at(-1) ?? 0] === stack[first + level]);
        const paint = 2 * inTimeline.length >= to - from ? ownColour[frame] : mix(ownColour[frame], blank, FADING);
        for (let y = level * pitch; y < level * pitch + size; y++) pixels.fill(paint, y * width + from, y * width + to);
        labels.push(() => label(pen, nameOf(frames, frame), from, to, level * pitch + size / 2, paint));
      });
  });
  if (pitch >= LABELLED_LEVEL) for (const write of labels) write();
  const side = freshCanvas(margin);
  side.pen.textAlign = "right";
  for (let level = 0; level < levels; level++) {
    const [depth, y] = [first + level + 1, level * pitch + size / 2];
    if (depth === state.depth) {
      side.pen.fillStyle = colour("selected");
      side.pen.fillRect(0, level * pitch, side.width, size);
    }
    side.pen.fillStyle = colour("dim");
    if (level % Math.ceil(LABELLED_LEVEL / pitch) === 0)
      side.pen.fillText(String(depth), side.width - 8, Math.max(y, 6));
  }
  return (/** @type {number} */ x, /** @type {number} */ y) => {
    const depth = first + Math.floor(y / pitch) + 1;
    const frame = depth <= first + levels ? stacks[Math.floor(x)]?.[depth - 1] : 0;
    return { depth, name: frame ? nameOf(frames, frame) : "" };
  };
}
