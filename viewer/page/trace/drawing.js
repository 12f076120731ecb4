// What the canvases of the trace share.

import { css, inkOn } from "./colours.js";
import { columnAt } from "./source.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./source.js").Window} Window */

const NARROWEST_LABEL = 30;
const PADDING = 3;

/** For each pixel, the column of a picture, which may be of an earlier view. @param {Window} window @param {State} state @param {number} width */
export function columnsOnScreen(window, state, width) {
  return Int32Array.from({ length: width }, (_, x) =>
    columnAt(window, state.start + ((x + 0.5) / width) * state.length),
  );
}

/** @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height @param {(pixels: Uint32Array) => void} paint */
export function withPixels(pen, width, height, paint) {
  if (!width || !height) return;
  const image = new ImageData(width, height);
  paint(new Uint32Array(image.data.buffer));
  if (devicePixelRatio === 1) return pen.putImageData(image, 0, 0);
  const buffer = new OffscreenCanvas(width, height);
  buffer.getContext("2d")?.putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(buffer, 0, 0);
}

/** Calls back for each stretch of equal keys. @param {ArrayLike<number>} keys @param {(from: number, to: number) => void} visit */
export function eachRun(keys, visit) {
  for (let from = 0, to = 1; from < keys.length; to++) {
    if (to < keys.length && keys[to] === keys[from]) continue;
    visit(from, to);
    from = to;
  }
}

/** A name, and then ever shorter forms of it that leave out its outer scopes. @param {string} name */
export function shorterNames(name) {
  const plain = name.slice(0, 400).replace(/(?<=\w)<.*>/, "<…>");
  const scopes = plain.split("::");
  return [...new Set([name.slice(0, 400), plain, scopes.slice(-2).join("::")])];
}

/** @param {CanvasRenderingContext2D} pen @param {string} name @param {number} room */
export function fitted(pen, name, room) {
  const forms = shorterNames(name);
  const whole = forms.find((form) => pen.measureText(form).width <= room);
  if (whole !== undefined) return whole;
  const shortest = forms[forms.length - 1];
  let letters = Math.floor((shortest.length * room) / pen.measureText(shortest).width);
  while (letters > 0 && pen.measureText(`${shortest.slice(0, letters)}…`).width > room) letters--;
  return letters >= 4 ? `${shortest.slice(0, letters)}…` : "";
}

/**
 * Writes a name in a bar, if it fits.
 * @param {CanvasRenderingContext2D} pen @param {string} name @param {number} from @param {number} to @param {number} y
 * @param {number} background
 */
export function label(pen, name, from, to, y, background, isHatched = false) {
  if (to - from < NARROWEST_LABEL) return;
  const text = fitted(pen, name, to - from - 2 * PADDING);
  Object.assign(pen, { fillStyle: inkOn(background), strokeStyle: css(background), lineWidth: 3, lineJoin: "round" });
  if (isHatched) pen.strokeText(text, from + PADDING, y);
  pen.fillText(text, from + PADDING, y);
}
