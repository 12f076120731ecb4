// Decides which frame of each call stack is shown, and in what colour.

import { colour } from "../theme.js";

/** @typedef {import("./source.js").Frames} Frames */
/** @typedef {{name: string, colour: number, family: number, isFaded: boolean}} Entry One line of the legend */

// Work is blue and MPI is warm, which every kind of colour vision tells apart. The first three colours of the
// families all stay apart without red and green.
/** @type {Record<string, string[]>} */
const PALETTES = {
  compute: ["blue", "sky", "#34309a", "#c3ddff", "#4450e6", "#1c4a6e", "#9988dd", "#6699cc"],
  mpi: ["orange", "vermilion", "yellow", "#8c510a", "#f7c59f", "#999933", "#ee8866"],
  idle: ["#9aa3ad", "#767e88", "#c4c9cf"],
  "gpu call": ["#c8285a", "#8e1420", "#ffcfc4", "#d6506a"],
  gpu: ["#3fae6a", "#b0f090", "#2f7a2a", "#bbcc33"],
};
const LIGHTS = ["vermilion", "blue", "green", "yellow", "purple", "sky", "orange"];
const FADING = 0.85;

/** A colour as a canvas's pixel holds it. @param {string} name one of the theme's, or #rrggbb */
export function pixel(name) {
  const rgb = Number.parseInt((name.startsWith("#") ? name : colour(name)).slice(1), 16);
  return (0xff000000 | ((rgb & 0xff) << 16) | (rgb & 0xff00) | (rgb >> 16)) >>> 0;
}

/** @param {number} packed */
export function css(packed) {
  return `rgb(${packed & 0xff}, ${(packed >> 8) & 0xff}, ${(packed >> 16) & 0xff})`;
}

/** @param {number} one @param {number} other @param {number} share of the other */
export function mix(one, other, share) {
  const part = Math.round(share * 256);
  const outer = ((one & 0xff00ff) * (256 - part) + (other & 0xff00ff) * part) >>> 8;
  const inner = ((one & 0xff00) * (256 - part) + (other & 0xff00) * part) >>> 8;
  return (0xff000000 | (outer & 0xff00ff) | (inner & 0xff00)) >>> 0;
}

/** For text on a colour. @param {number} packed */
export function inkOn(packed) {
  const lightness = 0.3 * (packed & 0xff) + 0.59 * ((packed >> 8) & 0xff) + 0.11 * ((packed >> 16) & 0xff);
  return lightness > 135 ? "#101418" : "#ffffff";
}

/** @param {string} name @param {string[]} pieces */
function holdsInOrder(name, pieces) {
  let from = 0;
  return pieces.every((piece) => {
    const found = name.indexOf(piece, from);
    from = found + piece.length;
    return found >= 0;
  });
}

/** Commas part patterns. One in quotes is a whole name; the others are parts of names, with * and |. @param {string} text */
function patternsOf(text) {
  return [...text.matchAll(/"(.+?)"(?=\s*(?:,|$))|[^,\s][^,]*/g)].map(([pattern, whole]) => {
    const choices = pattern.toLowerCase().split("|");
    const pieces = choices.filter((choice) => choice.trim()).map((choice) => choice.trim().split("*"));
    /** @param {string} name */
    const fits = (name) => (whole ? name === whole : pieces.some((one) => holdsInOrder(name.toLowerCase(), one)));
    return { fits, keepsColour: Boolean(whole) };
  });
}

/** Outermost first. @param {Frames} frames @param {number} frame */
export function stackOf(frames, frame) {
  const stack = [];
  for (let next = frame; next; next = frames.caller[next - 1]) stack.push(next);
  return stack.reverse();
}

/** @param {Frames} frames @param {number} frame */
export function nameOf(frames, frame) {
  return frames.names[frames.function[frame - 1]];
}

/** Its arrays are by frame. */
export class Colouring {
  /** @type {Entry[]} */
  entries = [{ name: "", colour: pixel("panel"), family: -1, isFaded: true }];

  /** @param {Frames} frames @param {import("./state.js").State} state */
  constructor(frames, { depth, colours, outline }) {
    const palettes = outline.families.map((family) => PALETTES[family].map(pixel));
    const [lights, blank, gpu] = [LIGHTS.map(pixel), pixel("panel"), outline.families.indexOf("gpu")];
    const patterns = patternsOf(colours);
    const fitting = frames.names.map((name) => patterns.findIndex(({ fits }) => fits(name)));
    const own = frames.names.map((_, id) => {
      const palette = palettes[frames.family[id]];
      return palette[frames.shade[id] % palette.length];
    });
    const painted = own.map((usual, id) => {
      if (fitting[id] < 0) return patterns.length ? mix(usual, blank, FADING) : usual;
      return patterns[fitting[id]].keepsColour ? usual : lights[fitting[id] % lights.length];
    });

    const size = frames.context.length + 1;
    const [cut, lit] = [new Uint32Array(size), new Uint32Array(size)];
    this.depth = new Uint32Array(size);
    this.shown = new Uint32Array(size);
    this.entry = new Uint32Array(size);
    /** The colour of the frame that is shown, and of the frame itself. */
    this.colour = new Uint32Array(size).fill(blank);
    this.ownColour = new Uint32Array(size);
    /** @type {Map<string, number>} */
    const entryOf = new Map();
    for (let frame = 1; frame < size; frame++) {
      const [caller, id] = [frames.caller[frame - 1], frames.function[frame - 1]];
      this.depth[frame] = this.depth[caller] + 1;
      this.ownColour[frame] = painted[id];
      // A stream shows its work, however deep the launch was.
      cut[frame] = this.depth[frame] <= depth || frames.family[id] === gpu ? frame : cut[caller];
      lit[frame] = fitting[id] < 0 ? lit[caller] : frame;
      this.shown[frame] = lit[frame] || (depth ? cut[frame] : frames.phase[frame - 1]);

      const shown = frames.function[this.shown[frame] - 1];
      const name = frames.names[shown];
      if (!entryOf.has(name)) {
        entryOf.set(name, this.entries.length);
        const isFaded = patterns.length > 0 && !lit[frame];
        this.entries.push({ name, colour: painted[shown], family: frames.family[shown], isFaded });
      }
      this.entry[frame] = Number(entryOf.get(name));
      this.colour[frame] = this.entries[this.entry[frame]].colour;
    }
  }
}

/** @type {WeakMap<Frames, {key: string, colouring: Colouring}>} */
const made = new WeakMap();

/** @param {Frames} frames @param {import("./state.js").State} state */
export function colouringOf(frames, state) {
  const key = JSON.stringify([state.depth, state.colours, document.documentElement.dataset.theme]);
  let known = made.get(frames);
  if (known?.key !== key) {
    known = { key, colouring: new Colouring(frames, state) };
    made.set(frames, known);
  }
  return known.colouring;
}
