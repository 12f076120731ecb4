// Paints the rows, what lies over them, and their names.

import { freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { colouringOf, mix, pixel } from "./colours.js";
import { columnsOnScreen, eachRun, fitted, label, withPixels } from "./drawing.js";
import { scatter } from "./source.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./source.js").Picture} Picture */
/** @typedef {import("./source.js").Overlay} Overlay */
/** @typedef {Record<string, Overlay | null>} Overlays */

const THINNEST_ROW = 2;
const LABELLED_ROW = 14;
const HATCH = 6;

/** Where the visible rows lie. When there are too many, one of each few stands for the rest. */
export class Layout {
  /** @param {State} state @param {number} height */
  constructor({ visible }, height) {
    const lines = Math.min(visible.length, Math.max(Math.floor(height / THINNEST_ROW), 1));
    const first = (/** @type {number} */ line) => Math.floor((line * visible.length) / lines);
    // Not always the first, which could be the same thread of every rank.
    this.rows = Array.from(
      { length: lines },
      (_, line) => visible[first(line) + Math.floor(scatter(line) * (first(line + 1) - first(line)))],
    );
    this.pitch = height / lines;
    this.gap = this.pitch >= 20 ? 3 : this.pitch >= 6 ? 1 : 0;
  }

  /** @param {number} line */
  top(line) {
    return Math.round(line * this.pitch);
  }

  /** @param {number} line */
  bottom(line) {
    return this.top(line + 1) - this.gap;
  }

  /** @param {number} y */
  lineAt(y) {
    return Math.max(Math.min(Math.floor(y / this.pitch), this.rows.length - 1), 0);
  }
}

/**
 * Gives a function that reads a row's cells at each pixel. Until a thin row has come, its neighbour stands in.
 * @param {Picture | Overlay | null} source @param {State} state @param {Layout} layout @param {number} width
 */
function reader(source, state, layout, width) {
  const cells = source?.cells;
  if (!cells) return null;
  const { rows, columns } = source.window;
  const [onScreen, values] = [columnsOnScreen(source.window, state, width), new Uint32Array(width)];
  let line = 0;
  return (/** @type {number} */ row) => {
    while (line + 1 < rows.length && rows[line + 1] <= row) line++;
    if (rows[line] !== row && layout.pitch >= LABELLED_ROW) return values.fill(0);
    for (let x = 0; x < width; x++) values[x] = onScreen[x] < 0 ? 0 : cells[line * columns + onScreen[x]];
    return values;
  };
}

/** @param {HTMLCanvasElement} canvas @param {State} state @param {Layout} layout @param {Picture} picture @param {Overlays} overlays */
export function paintRows(canvas, state, layout, picture, overlays) {
  const { pen, width, height } = freshCanvas(canvas);
  const colouring = colouringOf(picture.frames, state);
  const sources = [picture, overlays.path, overlays.waiting, overlays.blame, overlays.regions];
  const [readFrames, readPath, readWaits, readBlame, readBands] = sources.map((source) =>
    reader(source, state, layout, width),
  );
  const [blank, ink, paper, hot] = ["panel", "text", "background", "vermilion"].map(pixel);
  const [colours, keys] = [new Uint32Array(width), new Uint32Array(width)];
  /** @type {(() => void)[]} */
  const labels = [];

  withPixels(pen, width, height, (pixels) => {
    layout.rows.forEach((row, line) => {
      const [frames, path, waits, blame] = [readFrames, readPath, readWaits, readBlame].map((read) => read?.(row));
      if (!frames) return;
      for (let x = 0; x < width; x++) colours[x] = colouring.colour[frames[x]];
      for (let x = 0; blame && x < width; x++) {
        const share = frames[x] && blame[x] / Number(overlays.blame?.full);
        colours[x] = mix(mix(colours[x], blank, 0.88), hot, share && 0.15 + 0.85 * share);
      }
      for (let x = 0; path && !blame && x < width; x++) if (!path[x]) colours[x] = mix(colours[x], blank, 0.6);

      // The canvas may have shrunk since the rows were laid out.
      const bottom = Math.min(layout.bottom(line), height);
      const room = (state.outline.rows[row].thread !== undefined && state.strips?.room(layout.pitch)) || 0;
      const top = layout.top(line) + room;
      const bands = room && readBands?.(row).slice();
      if (bands) labels.push(() => state.strips?.paint(pen, bands, top - room, room));
      for (let y = top; y < bottom; y++) {
        const offset = y * width;
        pixels.set(colours, offset);
        for (let x = 0; waits && x < width; x++)
          if (waits[x] && (x + y) % HATCH < 2) pixels[offset + x] = mix(colours[x], path || blame ? ink : paper, 0.5);
        if (path && bottom - y <= Math.min(4, Math.ceil(layout.pitch / 4)))
          for (let x = 0; x < width; x++) if (path[x]) pixels[offset + x] = ink;
      }
      if (layout.pitch - room < LABELLED_ROW) return;
      for (let x = 0; x < width; x++) keys[x] = colouring.entry[frames[x]];
      eachRun(keys, (from, to) => {
        const [{ name }, background] = [colouring.entries[keys[from]], colours[(from + to) >> 1]];
        if (name) labels.push(() => label(pen, name, from, to, (top + bottom) / 2, background, Boolean(waits)));
      });
    });
  });
  for (const write of labels) write();

  paintLinks(pen, state, layout, width, overlays.arrows, "message");
  paintLinks(pen, state, layout, width, overlays.blame, "cause");
  paintLinks(pen, state, layout, width, overlays.path, "hop");
}

/**
 * @param {CanvasRenderingContext2D} pen @param {State} state @param {Layout} layout @param {number} width
 * @param {Overlay | null} overlay @param {"message" | "cause" | "hop"} kind
 */
function paintLinks(pen, state, layout, width, overlay, kind) {
  // A few hops among very many would be a wrong path.
  if (!overlay || (kind === "hop" && overlay.links.total > overlay.links.to_ns.length)) return;
  const { from_row, from_ns, to_row, to_ns } = overlay.links;
  const lineOf = new Map(layout.rows.map((row, line) => [row, line]));
  const [lines, heads] = [new Path2D(), new Path2D()];
  for (let link = 0; link < to_ns.length; link++) {
    const [from, to] = [lineOf.get(from_row[link]), lineOf.get(to_row[link])];
    if (from === undefined || to === undefined) continue;
    const [x0, x1] = [from_ns[link], to_ns[link]].map((time) => ((time - state.start) / state.length) * width);
    // Arrows end short of the middle, where the names are.
    const inset = Math.sign(to - from) * layout.pitch * 0.2;
    const middle = (/** @type {number} */ line) => (layout.top(line) + layout.bottom(line)) / 2;
    const [y0, y1] =
      kind === "hop" ? [layout.bottom(from) - 1, layout.bottom(to) - 1] : [middle(from) + inset, middle(to) - inset];
    lines.moveTo(x0, y0);
    lines.lineTo(x1, y1);
    if (kind === "hop") continue;
    const angle = Math.atan2(y1 - y0, x1 - x0);
    heads.moveTo(x1, y1);
    for (const side of [-0.42, 0.42]) heads.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
    heads.closePath();
    if (kind !== "cause") continue;
    heads.moveTo(x0 + 2.5, y0);
    heads.arc(x0, y0, 2.5, 0, 2 * Math.PI);
  }
  pen.save();
  Object.assign(pen, { strokeStyle: colour("background"), lineWidth: 2.5, globalAlpha: 0.45 });
  pen.stroke(lines);
  pen.stroke(heads);
  Object.assign(pen, { strokeStyle: colour("text"), fillStyle: colour("text"), globalAlpha: 1 });
  pen.lineWidth = kind === "hop" ? 1.5 : 1;
  pen.setLineDash(kind === "cause" ? [3, 2] : []);
  pen.stroke(lines);
  pen.fill(heads);
  pen.restore();
}

/** @param {HTMLCanvasElement} canvas @param {State} state @param {Layout} layout */
export function paintNames(canvas, state, layout) {
  const { pen, width, height } = freshCanvas(canvas);
  const { rows } = state.outline;
  const [text, dim] = [colour("text"), colour("dim")];
  const every = Math.ceil((layout.pitch < LABELLED_ROW ? 2 * LABELLED_ROW : 1) / layout.pitch);
  const chosen = layout.rows.findLastIndex((row) => row <= state.row);
  if (state.visible.includes(state.row)) {
    const [top, size] = [layout.top(chosen), layout.bottom(chosen) - layout.top(chosen)];
    pen.fillStyle = colour("selected");
    pen.fillRect(0, top, width, size);
    pen.fillStyle = colour("accent");
    pen.fillRect(width - 3, top, 3, Math.max(size, 3));
  }
  for (let line = 0; line < layout.rows.length && layout.top(line) + 8 < height; line += every) {
    const row = layout.rows[line];
    const follows = every === 1 && line > 0 && rows[layout.rows[line - 1]].process === rows[row].process;
    const isIndented = follows && state.names[row].owner !== "";
    const [name, x] = isIndented ? [state.names[row].own, 22] : [state.names[row].whole, 12];
    pen.fillStyle = isIndented ? dim : text;
    pen.fillText(fitted(pen, name, width - x - 6), x, Math.max((layout.top(line) + layout.bottom(line)) / 2, 7));
  }
  if (state.visible.length === state.listed.length) return;
  const scale = height / state.listed.length;
  pen.fillStyle = colour("grey");
  pen.fillRect(2, state.scroll * scale, 4, Math.max(state.visible.length * scale, 4));
}
