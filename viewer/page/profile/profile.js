// The profile view: a table or a flame graph, and beside it the selected row's source and its spread over ranks.

import { adjust, getNumber, go } from "../address.js";
import { Refusal } from "../api.js";
import { element, emptyState, fill } from "../dom.js";
import { percent, spell } from "../units.js";
import { createFlame } from "./flame.js";
import { badgeElements, labelOf, nameOf, splitScope } from "./labels.js";
import { createMatrix } from "./matrix.js";
import { createPlot } from "./plot.js";
import { pathTo } from "./rows.js";
import { hotEnd, oneOf, sceneOf, selectedIn, selectHot, TABS, zoomTo } from "./scene.js";
import { createSource } from "./source.js";
import { createTable, leastWidth } from "./table.js";
import { hideTip, tip } from "./tip.js";
import { createToolbar } from "./toolbar.js";
import { loadTree } from "./tree.js";

/** @typedef {import("./rows.js").Row} Row @typedef {import("./scene.js").Scene} Scene */

// In percent of the width, for the table.
const [LEAST_SPLIT, USUAL_SPLIT, FLAME_SPLIT, WIDEST_USUAL_SPLIT, MOST_SPLIT] = [20, 56, 64, 72, 90];
const SPARE_WIDTH = 60;
const MOST_CRUMBS = 5;

/** @param {number} wanted */
function within(wanted) {
  return Math.round(10 * Math.max(LEAST_SPLIT, Math.min(MOST_SPLIT, wanted))) / 10;
}

/** Wider for a flame graph, and for more columns. @param {Scene} scene */
function usualSplit({ tab, columns }) {
  const wanted = tab === "flame" ? FLAME_SPLIT : (100 * (leastWidth(columns) + SPARE_WIDTH)) / innerWidth;
  return Math.max(USUAL_SPLIT, Math.min(WIDEST_USUAL_SPLIT, wanted));
}

function createSplitter() {
  const splitter = element("div", {
    ...{
      class: "splitter",
      role: "separator",
      tabindex: 0,
      "aria-orientation": "vertical",
      "aria-label": "Width of the table",
    },
    onpointerdown(/** @type {PointerEvent} */ event) {
      event.preventDefault();
      splitter.setPointerCapture(event.pointerId);
    },
    onpointermove(/** @type {PointerEvent} */ event) {
      if (splitter.hasPointerCapture(event.pointerId)) adjust({ split: within((100 * event.clientX) / innerWidth) });
    },
    onkeydown(/** @type {KeyboardEvent} */ event) {
      const step = { ArrowLeft: -5, ArrowRight: 5 }[event.key];
      if (step) adjust({ split: within(Number(splitter.ariaValueNow) + step) });
    },
  });
  return splitter;
}

/** The way back out of a zoom. @param {Scene} scene @param {Row} zoom */
function crumbsOf({ tree, main }, zoom) {
  const path = pathTo(zoom);
  /** @param {Row} row */
  const crumb = (row) =>
    element("button", { onclick: () => zoomTo(row), title: nameOf(tree, row) }, splitScope(nameOf(tree, row))[1]);
  return [
    element("button", { onclick: () => zoomTo(null) }, "Whole program"),
    path.length > MOST_CRUMBS && element("span", {}, "›\u2002…"),
    ...path.slice(-MOST_CRUMBS).map(crumb),
    element(
      "span",
      { class: "aside" },
      `Only this part counts: ${percent(main.share(main.inclusive(zoom)))} of ${main.metric.name}`,
    ),
  ];
}

/** @param {Scene} scene @param {Row} row */
function detailsOf({ tree, columns, main }, row) {
  const { name, where, badges } = labelOf(tree, row);
  const costs = columns
    .slice(0, 2)
    .map(({ side, of }) =>
      element(
        "span",
        {},
        element("b", {}, spell(of(row), main.metric.unit)),
        ` ${side} (${percent(main.share(of(row)))})`,
      ),
    );
  const callee = row.is === "caller" && element("span", {}, `in ${splitScope(nameOf(tree, pathTo(row)[0]))[1]}:`);
  return [
    element("h2", { title: name }, name, ...badgeElements(badges)),
    element("div", { class: "facts" }, callee, ...costs, element("span", { class: "aside" }, where)),
  ];
}

/** @param {HTMLElement} panel */
export async function openProfile(panel) {
  const tree = await loadTree();
  const [table, flame, source, plot, matrix] = [
    createTable(),
    createFlame(),
    createSource(),
    createPlot(),
    createMatrix(tree),
  ];
  /** @type {{scene: Scene, selected: import("./scene.js").Selected} | null} */
  let shown = null;
  const pane = () => (shown?.scene.tab === "flame" ? flame : table);

  const toolbar = createToolbar(tree, panel, {
    hotPath() {
      if (!shown || shown.scene.tab === "flat") return;
      const { scene, selected } = shown;
      const onward = hotEnd(scene, selected.row);
      const end = onward === selected.row && scene.isTopDown ? hotEnd(scene, null) : onward;
      if (scene.search) adjust({ find: null });
      if (end) selectHot(scene, end);
      if (end && pane() === table) table.reveal(end);
      pane().focus();
    },
    zoomIn: () => shown?.selected.row && zoomTo(shown.selected.row),
    zoomOut: () => shown?.scene.zoom && zoomTo(shown.scene.zoom.parent),
    nextMatch: (direction) => shown && pane().nextMatch(direction),
    openAll: (wanted) => shown && table.setAllOpen(null, wanted),
    focus: () => pane().focus(),
  });
  const notes = element("div", { class: "message", role: "status" });
  const crumbs = element("div", { class: "crumbs", role: "group", "aria-label": "Zoom" });
  const details = element("div", { class: "details", "aria-live": "polite" });
  const side = element("aside", {}, details, source.element, plot.element);
  const splitter = createSplitter();
  const panes = element("div", { class: "panes" }, table.element, flame.element, splitter, side);
  fill(panel, toolbar.element, notes, crumbs, panes, matrix.element, tip);

  let turn = 0;
  return async () => {
    const mine = ++turn;
    toolbar.show();
    hideTip();
    matrix.element.hidden = oneOf("tab", TABS) !== "matrix";
    if (!matrix.element.hidden) {
      notes.hidden = crumbs.hidden = panes.hidden = true;
      return matrix.show();
    }
    const scene = await sceneOf(tree).catch((error) => {
      if (error instanceof Refusal) return error;
      throw error;
    });
    if (mine !== turn) return;
    notes.hidden = false;
    crumbs.hidden = panes.hidden = scene instanceof Refusal;
    if (scene instanceof Refusal) {
      shown = null;
      const all = element("button", { onclick: () => go({ rank: null, thread: null }) }, "Show all ranks and threads");
      return fill(notes, emptyState("Nothing to show", scene.message, element("br"), element("br"), all));
    }

    const selected = selectedIn(scene);
    if (scene !== shown?.scene) {
      fill(notes, ...scene.notes.map((note) => element("p", {}, note)));
      fill(crumbs, ...(scene.zoom ? crumbsOf(scene, scene.zoom) : []));
    }
    shown = { scene, selected };
    splitter.ariaValueNow = String(within(getNumber("split", usualSplit(scene))));
    panes.style.setProperty("--split", `${splitter.ariaValueNow}%`);
    const { row } = selected;
    side.hidden = splitter.hidden = !row;
    for (const one of [table, flame]) one.element.hidden = one !== pane();
    pane().show(scene, selected);
    if (document.activeElement === document.body) pane().focus();
    if (!row) return;
    fill(details, ...detailsOf(scene, row));
    await Promise.all([source.show(scene, { ...selected, row }), plot.show(scene, row)]);
  };
}
