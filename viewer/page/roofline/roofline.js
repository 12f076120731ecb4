// The roofline view: a plot of the hot loops under the machine's peaks, their table, and the selected one's source.

import { adjust, get, getNumber, go } from "../address.js";
import { askOnce } from "../api.js";
import { element, emptyState, fill } from "../dom.js";
import { swatch } from "../overview/card.js";
import { digits, percent } from "../units.js";
import { createDetails } from "./details.js";
import { colourOf, drawPlot, figure, MOST_INTENSITY } from "./plot.js";

// Smaller loops have few samples, and would crowd the plot. One of them shows while it is selected.
const LEAST_PLOTTED_SHARE = 0.005;

const BYTES = {
  moved: {
    title: "Loaded and stored",
    key: "operations_per_byte",
    axis: "Operations for each byte that instructions load or store",
  },
  fetched: {
    title: "Fetched from memory",
    key: "operations_per_fetched_byte",
    axis: "Operations for each byte fetched from memory; write-backs are not counted",
  },
};

/** @param {number} rate */
const giga = (rate) => figure(rate / 1e9);

/** A key, a title, a hint and how to spell it. @type {[string, string, string, (value: number) => string][]} */
const COLUMNS = [
  ["share", "Time", "Its own share of the time", percent],
  ["operations_per_byte", "FLOP/B", BYTES.moved.axis, figure],
  ["operations_per_fetched_byte", "Memory", BYTES.fetched.axis, figure],
  ["operations_per_second", "GFLOP/s", "For one thread", giga],
  ["share_of_roof", "Reached", "Of its lowest roof", (share) => `${digits(100 * share)}%`],
];

/** @param {any[]} loops @param {(index: number) => void} select */
function createTable(loops, select) {
  const columns = COLUMNS.filter(([key]) => loops.some((loop) => loop[key] !== null));
  const rows = loops.map((loop, index) =>
    element(
      "tr",
      { onclick: () => select(index) },
      element("td", { class: "number dim" }, String(index + 1)),
      element("th", { scope: "row", title: loop.title }, loop.title),
      ...columns.map(([key, , , spell]) =>
        element("td", { class: "number" }, loop[key] === null ? "" : spell(loop[key])),
      ),
      element("td", {}, loop.bound && swatch(colourOf(loop.bound)), loop.bound),
    ),
  );
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const now = rows.findIndex((row) => row.ariaSelected === "true");
    const next = { ArrowUp: now - 1, ArrowDown: now + 1, Home: 0, End: rows.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    if (rows[next]) select(next);
  }
  const head = element(
    "tr",
    {},
    element("td"),
    element("th", {}, "Loop in"),
    ...columns.map(([, title, hint]) => element("th", { class: "number", title: hint }, title)),
    element("th", {}, "Lowest roof"),
  );
  const attributes = { role: "grid", "aria-label": "Loops", tabindex: 0, onkeydown };
  return { rows, table: element("table", attributes, element("thead", {}, head), element("tbody", {}, ...rows)) };
}

/** Without time, a loop lies on its roof. @param {any[]} loops @param {string} key @param {number} selected */
function marksOf(loops, key, selected) {
  /** @param {any} loop */
  const weight = (loop) => loop.share ?? loop.operations / loops.reduce((sum, one) => sum + one.operations, 0);
  return loops
    .map((loop, index) => ({
      index,
      x: loop[key] ?? (loop.operations && loop.fetched_bytes === 0 && key === BYTES.fetched.key ? Infinity : 0),
      y: loop.operations_per_second ?? loop.roof,
      share: weight(loop),
      bound: loop.bound,
      isMeasured: loop.time !== null,
    }))
    .filter(({ index, x, y, share }) => x > 0 && y > 0 && (share >= LEAST_PLOTTED_SHARE || index === selected));
}

/** @param {HTMLElement} panel */
export async function openRoofline(panel) {
  const { loops, more, roofs, about, warnings } = await askOnce("roofline");
  /** @type {HTMLElement[]} */
  const notices = warnings.map((/** @type {string} */ text) =>
    element(
      "p",
      { class: "warning" },
      `${text.replace(/^(the|there|time|operations|bytes) /, (word) => word[0].toUpperCase() + word.slice(1))}.`,
    ),
  );
  if (!loops.length) {
    fill(panel, ...notices, emptyState("No loops have cost"));
    return () => {};
  }

  /** @param {number} index */
  const select = (index) => adjust({ loop: index });
  const { rows, table } = createTable(loops, select);
  const details = createDetails();
  const choices = Object.entries(BYTES)
    .filter(([name]) => name === "fetched" || loops.some((/** @type {any} */ loop) => loop.bytes !== null))
    .map(([name, choice]) => ({
      ...choice,
      name,
      button: element("button", { onclick: () => go({ bytes: name }) }, choice.title),
    }));
  /** @type {(left: number, top: number) => number | undefined} */
  let loopAt = () => undefined;
  const canvas = element("canvas", {
    role: "img",
    onclick: (/** @type {MouseEvent} */ event) => {
      const index = loopAt(event.offsetX, event.offsetY);
      if (index !== undefined) select(index);
    },
    onmousemove: (/** @type {MouseEvent} */ event) => {
      const loop = loops[loopAt(event.offsetX, event.offsetY) ?? -1];
      canvas.title = loop?.title ?? "";
      canvas.style.cursor = loop ? "pointer" : "";
    },
  });
  const caption = element("span", { class: "dim" });
  fill(
    panel,
    ...notices,
    element(
      "div",
      { class: "halves" },
      element(
        "section",
        { class: "plot", "aria-label": "Plot" },
        element("div", { class: "toolbar" }, "Bytes", ...choices.map(({ button }) => button), caption),
        canvas,
        element("p", { class: "dim" }, about.join(" ")),
      ),
      element(
        "div",
        { class: "beside" },
        element(
          "div",
          { class: "loops" },
          table,
          more > 0 && element("p", { class: "dim" }, `${digits(more)} more; pyprof roofline -n 0 shows all`),
        ),
        details.element,
      ),
    ),
  );

  const selection = () => (loops[getNumber("loop", 0)] ? getNumber("loop", 0) : 0);

  function draw() {
    const [selected, choice] = [selection(), choices.find(({ name }) => name === get("bytes")) ?? choices[0]];
    const loop = loops[selected];
    for (const { name, button } of choices) button.ariaPressed = String(name === choice.name);
    const own = roofs.find((/** @type {any} */ one) => one.threads === loop.roof_threads) ?? null;
    const marks = marksOf(loops, choice.key, selected);
    const remarks = [
      own?.threads > 1 && `Roofs for each of ${own.threads} threads.`,
      loop.time === null && marks.length > 0 && "Without time, loops are drawn at their roofs.",
      marks.some(({ x }) => x > MOST_INTENSITY) && `Loops beyond ${MOST_INTENSITY} are drawn there.`,
      !marks.some(({ index }) => index === selected) && `Loop ${selected + 1} has no place in the plot.`,
    ];
    fill(caption, remarks.filter(Boolean).join(" "));
    canvas.ariaLabel = `${choice.axis}, against GFLOP/s, for ${marks.length} of the loops in the table`;
    if (!canvas.clientWidth) return;
    loopAt = drawPlot(canvas, {
      marks,
      selected,
      // The caches' roofs do not apply to the bytes from memory.
      roofs: own && choice.name === "fetched" ? { ...own, bandwidths: { memory: own.bandwidths.memory } } : own,
      hasSingles: marks.some(({ index }) => loops[index].single_operations > 0),
      axis: choice.axis,
    });
  }

  new ResizeObserver(draw).observe(canvas);
  return async () => {
    const selected = selection();
    for (const [index, row] of rows.entries()) row.ariaSelected = String(index === selected);
    rows[selected].scrollIntoView({ block: "nearest" });
    draw();
    await details.show(loops[selected]);
  };
}
