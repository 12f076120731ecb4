// The mouse and the keyboard.

import { adjust, go } from "../address.js";
import { clamp } from "./state.js";

/** @typedef {import("./state.js").State} State */

const LEAST_DRAG = 4;
const WHEEL_TO_DOUBLE = 240;

/** @param {HTMLElement} target @param {MouseEvent} event */
export function placeIn(target, event) {
  const box = target.getBoundingClientRect();
  return { x: clamp(event.clientX - box.left, 0, box.width), y: clamp(event.clientY - box.top, 0, box.height) };
}

/** In pixels, though some browsers count lines. @param {WheelEvent} event */
function turn(event) {
  const unit = event.deltaMode ? 30 : 1;
  const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  const amount = Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : event.deltaY;
  return { isSideways, amount: amount * unit };
}

/**
 * Zooming and panning on a canvas that has time across it.
 * @param {HTMLCanvasElement} canvas @param {State} state
 * @param {{band: HTMLElement, onClick: (x: number, y: number) => void, pans?: boolean, hasRows?: boolean}} options
 */
export function followPointer(canvas, state, { band, onClick, pans, hasRows }) {
  /** @type {{x: number, y: number, start: number, scroll: number, pans: boolean, hasMoved: boolean} | null} */
  let drag = null;
  const timeAt = (/** @type {number} */ x) => state.start + (x / canvas.clientWidth) * state.length;
  const rowAt = (/** @type {number} */ y) => (y / canvas.clientHeight) * state.visible.length;
  // Among thin rows, a box chooses rows too.
  const choosesRows = (/** @type {number} */ height) => hasRows && rowAt(14) > 1 && height > 20;
  const finish = () => {
    drag = null;
    band.hidden = true;
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    const isPan = Boolean(pans) || event.shiftKey || event.button === 1;
    drag = { ...placeIn(canvas, event), start: state.start, scroll: state.scroll, pans: isPan, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return;
    const { x, y } = placeIn(canvas, event);
    drag.hasMoved ||= Math.abs(x - drag.x) >= LEAST_DRAG || (drag.pans && Math.abs(y - drag.y) >= LEAST_DRAG);
    if (!drag.hasMoved) return;
    if (drag.pans) {
      const rows = hasRows && state.range(drag.scroll + rowAt(drag.y - y), state.visible.length);
      return adjust({ ...state.interval(drag.start + timeAt(drag.x) - timeAt(x), state.length), ...rows });
    }
    const [box, height] = [canvas.getBoundingClientRect(), Math.abs(y - drag.y)];
    band.hidden = false;
    Object.assign(band.style, {
      left: `${box.left + Math.min(x, drag.x)}px`,
      width: `${Math.abs(x - drag.x)}px`,
      top: `${box.top + (choosesRows(height) ? Math.min(y, drag.y) : 0)}px`,
      height: `${choosesRows(height) ? height : box.height}px`,
    });
  });
  canvas.addEventListener("pointerup", (event) => {
    const [from, { x, y }] = [drag, placeIn(canvas, event)];
    finish();
    if (from && !from.hasMoved) onClick(x, y);
    if (!from?.hasMoved || from.pans) return;
    const height = Math.abs(y - from.y);
    const rows = choosesRows(height) && state.range(state.scroll + rowAt(Math.min(y, from.y)), rowAt(height));
    go({ ...state.interval(timeAt(Math.min(x, from.x)), Math.abs(timeAt(x) - timeAt(from.x))), ...rows });
  });
  canvas.addEventListener("pointercancel", finish);
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const [{ x, y }, { isSideways, amount }] = [placeIn(canvas, event), turn(event)];
    const factor = 2 ** (-amount / WHEEL_TO_DOUBLE);
    if (event.altKey) state.zoomRows(factor, hasRows ? rowAt(y) : undefined);
    else if (isSideways) state.pan(amount / canvas.clientWidth);
    else state.zoom(factor, timeAt(x));
  });
}

/** @param {HTMLCanvasElement} names @param {State} state */
export function scrollWithWheel(names, state) {
  let owed = 0;
  names.addEventListener("wheel", (event) => {
    event.preventDefault();
    owed += (turn(event).amount / names.clientHeight) * state.visible.length;
    if (Math.trunc(owed)) state.scrollBy(Math.trunc(owed));
    owed %= 1;
  });
}

/** @param {HTMLElement} panel @param {HTMLElement} rows @param {State} state @param {(step: number) => void} deepen */
export function followKeys(panel, rows, state, deepen) {
  /** @param {number} down @param {number} share of the screen */
  const move = (down, share) => {
    const row = state.listed[clamp(state.listed.indexOf(state.row) + down, 0, state.listed.length - 1)];
    const isInView = state.cursor !== null && state.cursor >= state.start && state.cursor <= state.end;
    state.point(row, (isInView ? Number(state.cursor) : state.start + state.length / 2) + share * state.length);
  };
  /** @type {Record<string, (event: KeyboardEvent) => void>} */
  const actions = {
    "+": () => state.zoom(2),
    "=": () => state.zoom(2),
    "-": () => state.zoom(1 / 2),
    0: () => state.reset(),
    Home: () => state.reset(),
    ArrowLeft: (event) => (event.shiftKey ? move(0, -0.01) : state.pan(-0.2)),
    ArrowRight: (event) => (event.shiftKey ? move(0, 0.01) : state.pan(0.2)),
    ArrowUp: () => move(-1, 0),
    ArrowDown: () => move(1, 0),
    Enter: () => move(0, 0),
    Escape: () => adjust({ cursor: null }),
    PageUp: () => state.scrollBy(-state.visible.length),
    PageDown: () => state.scrollBy(state.visible.length),
    "]": () => state.zoomRows(2),
    "[": () => state.zoomRows(1 / 2),
    ".": () => deepen(1),
    ",": () => deepen(-1),
    p: () => adjust({ depth: null }),
    m: () => state.toggle("arrows"),
    c: () => state.toggle("path"),
    w: () => state.toggle("waiting"),
    b: () => state.toggle("blame"),
  };
  window.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLElement && event.target.matches("input, :popover-open");
    // AltGr, which types brackets on many keyboards, counts as Ctrl and Alt.
    const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(event.key);
    if (panel.hidden || isTyping || isShortcut || event.metaKey || !state.listed.length) return;
    const pressesControl = event.key === "Enter" && event.target !== rows && event.target !== document.body;
    if (!Object.hasOwn(actions, event.key) || pressesControl) return;
    if (event.key !== "Escape") event.preventDefault();
    actions[event.key](event);
  });
}
