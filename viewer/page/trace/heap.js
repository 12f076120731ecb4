// Paints the heap of the chosen row's process over time.

import { freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { spell } from "../units.js";

/** @typedef {{time_ns: Float64Array, bytes: Float64Array}} Curve Each level holds from its time to the next. */

/** The highest level in each of some equal steps. @param {Curve} curve @param {number} start @param {number} end @param {number} steps */
export function heapLevels({ time_ns, bytes }, start, end, steps) {
  const levels = new Float64Array(steps);
  let next = 0;
  while (next < bytes.length && time_ns[next] <= start) next++;
  for (let step = 0; step < steps; step++) {
    levels[step] = bytes[next - 1] ?? 0;
    const until = start + ((step + 1) / steps) * (end - start);
    for (; next < bytes.length && time_ns[next] <= until; next++) levels[step] = Math.max(levels[step], bytes[next]);
  }
  return levels;
}

/** Gives the level at each pixel. @param {HTMLCanvasElement} canvas @param {Curve} curve @param {number} start @param {number} end */
export function paintHeap(canvas, curve, start, end) {
  const { pen, width, height } = freshCanvas(canvas);
  const levels = heapLevels(curve, start, end, width);
  const most = levels.reduce((one, other) => Math.max(one, other), 0);
  pen.fillStyle = colour("panel");
  pen.fillRect(0, 0, width, height);
  pen.fillStyle = colour("purple");
  for (const [x, level] of levels.entries()) pen.fillRect(x, height, 1, (-level / (most || 1)) * height);
  const text = `up to ${spell(most, "bytes")}`;
  pen.fillStyle = colour("background");
  pen.fillRect(2, 2, pen.measureText(text).width + 8, 16);
  pen.fillStyle = colour("text");
  pen.fillText(text, 6, 11);
  return levels;
}
