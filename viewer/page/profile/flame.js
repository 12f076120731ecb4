// The flame graph: the top-down tree with callees below their callers, each as wide as its inclusive cost.

import { element, emptyState, fill, freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { percent, spell } from "../units.js";
import { labelOf, splitScope } from "./labels.js";
import { select, zoomTo } from "./scene.js";
import { hideTip, showTip } from "./tip.js";

/**
 * @typedef {import("./rows.js").Row} Row @typedef {import("./scene.js").Scene} Scene
 * @typedef {{row: Row, left: number, width: number, name: string, family: string}} Box In shares of the whole width.
 */

const LEVEL_HEIGHT = 22;
const NARROWEST = 1 / 1500;
const MARGIN = 8;
const FAMILIES = { compute: "Function", inlined: "Inlined", loop: "Loop", mpi: "MPI", gpu: "GPU", idle: "Other" };

/** Level by level. @param {Scene} scene */
function layOut({ main, tree, below }) {
  const whole = main.running[tree.size];
  /** @param {Box | null} parent @returns {Box[]} */
  const boxesUnder = (parent, left = parent?.left ?? 0) =>
    below(parent?.row ?? null)
      .map((row) => ({ row, width: main.inclusive(row) / whole }))
      .filter(({ width }) => width >= NARROWEST)
      .sort((one, other) => other.width - one.width)
      .map(({ row, width }) => {
        const { name, family } = labelOf(tree, row);
        left += width;
        // All that happens inside MPI has its colour.
        return { row, left: left - width, width, name, family: parent?.family === "mpi" ? "mpi" : family };
      });
  const levels = [];
  for (let level = boxesUnder(null); level.length; level = level.flatMap((box) => boxesUnder(box))) levels.push(level);
  return levels;
}

/** @param {CanvasRenderingContext2D} pen @param {string} name @param {number} room */
function fitted(pen, name, room) {
  if (pen.measureText(name).width <= room) return name;
  const [scope, whole] = splitScope(name);
  const withClass = splitScope(scope.slice(0, -2))[1] + scope.slice(-2) + whole;
  if (pen.measureText(withClass).width <= room) return withClass;
  const own = whole.slice(0, room / 3);
  let length = own.length;
  if (pen.measureText(own).width <= room) return own;
  while (length > 1 && pen.measureText(`${own.slice(0, length)}…`).width > room) length = Math.floor(length * 0.9);
  return length > 1 ? `${own.slice(0, length)}…` : "";
}

export function createFlame() {
  /** @type {Scene} */
  let scene;
  /** @type {Box[][]} */
  let levels = [];
  /** @type {Row | null} */
  let selected = null;
  let found = new Set();

  const canvas = element("canvas", { onmousemove, onmouseleave: hideTip, onclick, ondblclick: () => zoomTo(selected) });
  const sheet = element("div", {}, canvas);
  const help = "Flame graph. The arrow keys select, and Enter zooms.";
  const scroller = element(
    "div",
    { class: "flame", tabindex: 0, role: "application", "aria-label": help, onkeydown, onscroll: draw },
    sheet,
  );
  const legend = element("div", { class: "legend" });
  const message = element("div", { class: "message" });
  new ResizeObserver(draw).observe(scroller);

  function draw() {
    if (!scene || !scroller.clientHeight) return;
    canvas.style.height = `${scroller.clientHeight}px`;
    const { pen, width, height } = freshCanvas(canvas);
    const inks = Object.fromEntries(Object.keys(FAMILIES).map((family) => [family, colour(`flame-${family}`)]));
    const [text, room] = [colour("text"), width - 2 * MARGIN];
    const first = Math.max(0, Math.floor((scroller.scrollTop - MARGIN) / LEVEL_HEIGHT));
    levels.slice(first, first + height / LEVEL_HEIGHT + 2).forEach((level, index) => {
      const y = MARGIN + (first + index) * LEVEL_HEIGHT - scroller.scrollTop;
      for (const box of level) {
        const [x, size] = [MARGIN + box.left * room, box.width * room];
        const { name, family } = box;
        pen.globalAlpha = scene.search && !found.has(box.row) ? 0.3 : 1;
        pen.fillStyle = inks[family];
        pen.fillRect(x, y, Math.max(0.6, size - 1), LEVEL_HEIGHT - 1);
        pen.fillStyle = pen.strokeStyle = text;
        pen.globalAlpha = Math.max(pen.globalAlpha, 0.65);
        if (size > 24) pen.fillText(fitted(pen, name, size - 9), x + 4, y + LEVEL_HEIGHT / 2);
        const share = percent(scene.main.share(scene.main.inclusive(box.row)));
        if (size > 80 && size > pen.measureText(`${name}  ${share}`).width + 24) {
          pen.globalAlpha *= 0.85;
          pen.fillText(share, x + size - pen.measureText(share).width - 6, y + LEVEL_HEIGHT / 2);
        }
        pen.globalAlpha = 1;
        pen.lineWidth = 2;
        if (box.row === selected) pen.strokeRect(x + 1, y + 1, Math.max(1, size - 3), LEVEL_HEIGHT - 3);
      }
    });
  }

  /** @param {MouseEvent} event */
  function rowAt({ offsetX, offsetY }) {
    const at = (offsetX - MARGIN) / (canvas.clientWidth - 2 * MARGIN);
    const level = levels[Math.floor((offsetY + scroller.scrollTop - MARGIN) / LEVEL_HEIGHT)];
    return level?.find(({ left, width }) => left <= at && at < left + width)?.row;
  }

  /** @param {MouseEvent} event */
  function onmousemove(event) {
    const row = rowAt(event);
    canvas.style.cursor = row ? "pointer" : "";
    if (!row) return hideTip();
    const { name, where } = labelOf(scene.tree, row);
    const costs = scene.columns
      .slice(0, 2)
      .map(
        ({ side, of }) => `${spell(of(row), scene.main.metric.unit)} ${side} (${percent(scene.main.share(of(row)))})`,
      );
    showTip(event, name, where, ...costs);
  }

  /** @param {MouseEvent} event */
  function onclick(event) {
    const row = rowAt(event);
    if (row) select(scene, row);
  }

  function depthOfSelected() {
    return levels.findIndex((level) => level.some(({ row }) => row === selected));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") return zoomTo(selected);
    const depth = depthOfSelected();
    const level = levels[depth] ?? [];
    const at = level.findIndex(({ row }) => row === selected);
    /** @type {Record<string, Box | undefined>} */
    const neighbours = {
      ArrowLeft: level[at - 1],
      ArrowRight: level[at + 1],
      ArrowUp: levels[depth - 1]?.find(({ row }) => row === selected?.parent),
      ArrowDown: depth < 0 ? levels[0]?.[0] : levels[depth + 1]?.find(({ row }) => row.parent === selected),
    };
    if (!Object.hasOwn(neighbours, event.key)) return;
    event.preventDefault();
    const next = neighbours[event.key];
    if (next) select(scene, next.row);
  }

  /** Counts a match within another once, and also those too narrow to draw. */
  function matchedCost() {
    const { tree, main, search } = scene;
    let sum = 0;
    for (let at = 0; at < tree.size; at++)
      if (search?.isHit(at)) {
        sum += main.under(at);
        at = tree.end[at] - 1;
      }
    return sum;
  }

  function rebuild() {
    const { main, search, tree, columns } = scene;
    levels = layOut(scene);
    const rows = levels.flat().map(({ row }) => row);
    found = new Set(search ? rows.filter(search.matches) : []);
    const present = new Set(levels.flat().map(({ family }) => family));
    const matched = search ? matchedCost() : 0;
    fill(
      legend,
      ...Object.entries(FAMILIES).map(
        ([family, title]) =>
          present.has(family) && element("span", { class: "key", style: { "--ink": `var(--flame-${family})` } }, title),
      ),
      element(
        "span",
        { class: "dim aside", role: "status" },
        search ? `Matches: ${columns[0].spell(matched)} (${percent(main.share(matched))})` : "Double-click to zoom",
      ),
    );
    sheet.style.height = `${levels.length * LEVEL_HEIGHT + 2 * MARGIN}px`;
    scroller.hidden = legend.hidden = !levels.length;
    const why = main.running[tree.size]
      ? "The cost is spread too thinly to draw"
      : `Nothing has any ${main.metric.name} here`;
    fill(message, !levels.length && emptyState(why, "Try the tables, another metric, or other ranks and threads."));
    hideTip();
  }

  return {
    element: element("div", { class: "table" }, scroller, message, legend),
    focus: () => scroller.focus(),

    /** @param {Scene} next @param {import("./scene.js").Selected} selection */
    show(next, { row, isChosen }) {
      const hasMoved = next !== scene || row !== selected;
      if (next !== scene) {
        scene = next;
        rebuild();
      }
      selected = row;
      const y = depthOfSelected() * LEVEL_HEIGHT;
      if (hasMoved && isChosen && y >= 0)
        scroller.scrollTop = Math.min(y, Math.max(scroller.scrollTop, y + 2 * LEVEL_HEIGHT - scroller.clientHeight));
      draw();
    },

    /** @param {number} direction */
    nextMatch(direction) {
      const rows = [...found];
      const next = rows.at((Math.max(rows.indexOf(selected), direction < 0 ? 0 : -1) + direction) % rows.length);
      if (next) select(scene, next);
    },
  };
}
