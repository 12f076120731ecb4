// The trace view: lays out its parts, and keeps them up to date with the address.

import { adjust } from "../address.js";
import { ask, askOnce, isStandalone } from "../api.js";
import { element, emptyState, fill } from "../dom.js";
import { spell } from "../units.js";
import { paintDepths, paintRuler, paintSummary, spellInstant } from "./bands.js";
import { colouringOf } from "./colours.js";
import { showNotes, Toolbar } from "./controls.js";
import { followKeys, followPointer, placeIn, scrollWithWheel } from "./gestures.js";
import { paintHeap } from "./heap.js";
import { describePoint, showStack, showStatistics } from "./side.js";
import { columnAt, instant, Latest, overlayOf, pictureOf } from "./source.js";
import { clamp, OVERLAYS, State } from "./state.js";
import { Layout, paintNames, paintRows } from "./timeline.js";

const TALLEST_ROW = 76;
// A few rows are sampled more finely than they are drawn, for the summary and the statistics.
const POINTS_WANTED = 100_000;
const MOST_POINTS_IN_A_PIXEL = 16;
// From here on, the rows that the server has read already are shown while it reads the rest.
const MANY_RECORDS = 2_000_000;

/** @param {HTMLElement} panel */
export async function openTrace(panel) {
  const outline = await askOnce("trace");
  if (!outline.rows.length) {
    const { tracer } = await askOnce("run");
    const advice = outline.was_traced
      ? ["The run ended before anything was recorded."]
      : ["Measure it again with ", element("code", {}, tracer), " to see what each thread did over time."];
    fill(panel, emptyState(outline.was_traced ? "The trace is empty" : "This run has no trace", ...advice));
    return () => {};
  }
  const view = new TraceView(panel, new State(outline), isStandalone ? await askOnce("trace/stored") : null);
  return () => view.update();
}

/** @param {string} name @param {Record<string, any>} attributes */
function canvas(name, attributes = {}) {
  return element("canvas", { class: `trace-${name}`, ...attributes });
}

class TraceView {
  ruler = canvas("ruler");
  summary = canvas("summary", { role: "img", "aria-label": "What share of the rows does what" });
  heap = canvas("heap", { role: "img", "aria-label": "The heap of the chosen row's process" });
  heapTitle = element("span", { class: "dim" });
  names = canvas("names");
  rows = canvas("rows", { tabindex: 0, role: "application", "aria-label": "Timeline. Arrow keys move; + and − zoom." });
  levels = canvas("levels");
  depths = canvas("depths", { role: "img", "aria-label": "Call stacks of the chosen row" });
  depthTitle = element("h2", {});
  cursor = element("div", { class: "trace-cursor", hidden: true });
  band = element("div", { class: "trace-band", hidden: true });
  tip = element("div", { class: "trace-tip", hidden: true });
  notes = element("div", { class: "trace-notes", role: "status" });
  statistics = element("section", { class: "trace-statistics" });
  stack = element("section", { class: "trace-stack", "aria-live": "polite" });
  nothing = emptyState("No row fits this filter", "Try a rank or a range, such as 0-3; thread 0; gpu; or all.");

  picture = new Latest(pictureOf, () => this.paintPicture());
  oneRow = new Latest(pictureOf, () => this.paintOneRow());
  point = new Latest(pictureOf, () => showStack(this.stack, this.state, this.point.answer));
  /** @type {ReturnType<typeof paintDepths> | null} */
  frameAt = null;
  /** @type {Promise<void> | null} */
  reading = null;
  heapLevels = new Float64Array();
  notedOverlays = "";
  laidOutFor = "";

  /** @param {HTMLElement} panel @param {State} state @param {Parameters<typeof showNotes>[5]} stored */
  constructor(panel, state, stored) {
    this.state = state;
    this.stored = stored;
    this.isRead = isStandalone || state.outline.records < MANY_RECORDS;
    this.layout = new Layout(state, 1);
    this.overlays = [...OVERLAYS, "arrows", "regions"].map((name) => {
      const fetch = (/** @type {import("./source.js").Window} */ at) => overlayOf(name, at, state.outline.most_links);
      return { name, latest: new Latest(fetch, () => this.paintTimeline()) };
    });
    this.toolbar = new Toolbar(state, (step) => this.deepen(step));
    this.chart = element(
      "div",
      { class: `trace-chart${state.outline.has_heap ? " with-heap" : ""}` },
      ...[element("span"), this.ruler, element("span", { class: "dim" }, "Summary"), this.summary],
      ...(state.outline.has_heap ? [this.heapTitle, this.heap] : []),
      ...[this.names, this.rows, this.depthTitle, this.levels, this.depths, this.cursor],
    );
    const main = element("div", { class: "trace-main" }, this.chart, this.nothing, this.notes);
    const side = element("aside", {}, this.statistics, this.stack);
    fill(panel, this.toolbar.element, element("div", { class: "trace-body" }, main, side), this.band, this.tip);
    this.listen(panel);
  }

  /** @param {HTMLElement} panel */
  listen(panel) {
    const { state, band } = this;
    /** @param {number} x */
    const onClick = (x) => state.point(state.row, this.timeAt(x, state.row));
    /** @param {number} y */
    const rowAt = (y) => this.layout.rows[this.layout.lineAt(y)];
    followPointer(this.ruler, state, { band, onClick, pans: true });
    followPointer(this.summary, state, { band, onClick });
    followPointer(this.heap, state, { band, onClick });
    followPointer(this.depths, state, { band, onClick });
    followPointer(this.rows, state, {
      band,
      onClick: (x, y) => state.point(rowAt(y), this.timeAt(x, rowAt(y))),
      hasRows: true,
    });
    scrollWithWheel(this.names, state);
    followKeys(panel, this.rows, state, (step) => this.deepen(step));
    this.names.addEventListener("click", (event) => adjust({ row: rowAt(event.offsetY) }));
    this.levels.addEventListener("click", (event) => adjust({ depth: this.frameAt?.(0, event.offsetY).depth ?? null }));

    this.withTip(this.rows, (x, y) => {
      const [picture, row, time] = [this.picture.answer, rowAt(y), this.timeAt(x, rowAt(y))];
      if (!picture) return [];
      const { host, name } = state.outline.rows[row];
      const when = spellInstant(time, state.length / 1000, state.end);
      return [
        ...describePoint(state, picture, this.overlayAnswers(), row, columnAt(picture.window, time + 0.5)),
        element("small", {}, `${when} · ${state.names[row].whole} · ${name ? `${name} on ` : ""}${host}`),
      ];
    });
    this.withTip(this.depths, (x, y) => {
      const found = this.frameAt?.(x, y);
      return found?.name
        ? [element("b", {}, found.name.slice(0, 300)), element("small", {}, `depth ${found.depth}`)]
        : [];
    });
    this.withTip(this.heap, (x) => [element("b", {}, `${spell(this.heapLevels[Math.floor(x)] ?? 0, "bytes")} live`)]);
    // Through the address, so that the frame of the page knows that the view is at work.
    new ResizeObserver(() => {
      requestAnimationFrame(() => !this.rows.offsetParent || this.size === this.laidOutFor || adjust({}));
    }).observe(this.chart);
  }

  /** @param {HTMLCanvasElement} target @param {(x: number, y: number) => import("../dom.js").Child[]} describe */
  withTip(target, describe) {
    const { tip } = this;
    target.addEventListener("pointermove", (event) => {
      const { x, y } = placeIn(target, event);
      const lines = event.buttons ? [] : describe(x, y);
      fill(tip, ...lines);
      tip.hidden = !lines.length;
      const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
      tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8), 0)}px`;
      tip.style.top = `${isLow ? event.clientY - tip.offsetHeight - 10 : event.clientY + 18}px`;
    });
    target.addEventListener("pointerleave", () => {
      tip.hidden = true;
    });
  }

  /** The very instant that a pixel shows, so that its call stack is the one that was clicked. @param {number} x @param {number} row */
  timeAt(x, row) {
    const { start, length } = this.state;
    const time = start + ((Math.floor(x) + 0.5) / this.rows.clientWidth) * length;
    const window = this.picture.isCurrent && this.picture.answer?.window;
    return window && time <= window.end ? instant(window, row, columnAt(window, time)) : time;
  }

  /** From the phases, starts at their usual depth. @param {number} step */
  deepen(step) {
    if (!this.picture.answer) return;
    const { cells, frames } = this.picture.answer;
    const { depth, shown } = colouringOf(frames, this.state);
    const depths = Uint32Array.from(cells.filter(Boolean), (frame) => depth[shown[frame]]).sort();
    const deepest = depth.reduce((most, one) => Math.max(most, one), 1);
    adjust({ depth: clamp((this.state.depth || (depths[depths.length >> 1] ?? 1)) + step, 1, deepest) });
  }

  overlayAnswers() {
    return Object.fromEntries(this.overlays.map(({ name, latest }) => [name, latest.answer]));
  }

  /** @returns {Promise<void>} */
  async update() {
    const { state } = this;
    state.read();
    this.toolbar.update();
    this.tip.hidden = true;
    this.chart.hidden = this.statistics.hidden = this.stack.hidden = !state.listed.length;
    this.nothing.hidden = !this.chart.hidden;
    if (this.chart.hidden) return showNotes(this.notes, state, 0, false, {}, this.stored);

    const { start, end, cursor, outline } = state;
    this.chart.style.setProperty("--rows", `${state.visible.length * (TALLEST_ROW + (state.strips?.height ?? 0))}px`);
    if (this.notedOverlays !== state.overlays.join()) this.notes.style.minHeight = "";
    this.notedOverlays = state.overlays.join();
    this.layout = new Layout(state, this.rows.clientHeight);
    // They may take room from the rows.
    this.paintNotes();
    this.layout = new Layout(state, this.rows.clientHeight);
    this.laidOutFor = this.size;
    const [{ rows }, width] = [this.layout, Math.max(this.rows.clientWidth, 1)];
    const columns = width * clamp(Math.floor(POINTS_WANTED / (rows.length * width)), 1, MOST_POINTS_IN_A_PIXEL);
    const window = { rows, start, end, columns };
    const { isCoarse } = this;

    const isWanted = (/** @type {string} */ name) =>
      name === "regions" ? Boolean(outline.bands) : state.overlays.includes(name) && !outline.refusal;
    const answers = [
      this.picture.want(isCoarse ? { ...window, rows: outline.surveyed } : window),
      this.oneRow.want({ ...window, rows: [state.row] }),
      this.point.want(cursor === null ? null : { rows: [state.row], start: cursor, end: cursor, columns: 1 }),
      ...this.overlays.map(({ name, latest }) => latest.want(isWanted(name) ? window : null)),
      outline.has_heap && this.showHeap(),
    ];
    // Until the answers come, the last ones are stretched to fit.
    paintRuler(this.ruler, state);
    paintNames(this.names, state, this.layout);
    this.paintPicture();
    this.paintOneRow();
    showStack(this.stack, state, this.point.answer);
    this.cursor.hidden = cursor === null || cursor < start || cursor > end;
    this.cursor.style.left = `${this.rows.offsetLeft + ((Number(cursor) - start) / state.length) * width}px`;
    await Promise.all(answers);

    if (this.rows.offsetParent && this.size !== this.laidOutFor) return this.update();
    if (!isCoarse) return;
    this.reading ??= ask("trace/read-ahead").finally(() => {
      this.isRead = true;
      adjust({});
    });
    await this.reading;
  }

  paintPicture() {
    const { answer, isCurrent } = this.picture;
    this.paintTimeline();
    if (!answer) return;
    paintSummary(this.summary, this.state, answer);
    if (isCurrent) showStatistics(this.statistics, this.state, answer);
  }

  paintTimeline() {
    const overlays = this.overlayAnswers();
    if (this.picture.answer) paintRows(this.rows, this.state, this.layout, this.picture.answer, overlays);
    this.paintNotes();
  }

  get size() {
    return `${this.chart.clientWidth} ${this.chart.clientHeight}`;
  }

  get isCoarse() {
    return !this.isRead && this.layout.rows.length > this.state.outline.surveyed.length;
  }

  /** They only grow, or the rows above would jump with each zoom. */
  paintNotes() {
    showNotes(this.notes, this.state, this.layout.rows.length, this.isCoarse, this.overlayAnswers(), this.stored);
    this.notes.style.minHeight = `${this.notes.offsetHeight}px`;
  }

  async showHeap() {
    const { state } = this;
    const { row } = state;
    const curve = await askOnce("heap", { process: state.outline.rows[row].process });
    if (row !== state.row) return;
    fill(this.heapTitle, `Heap ${state.names[row].owner && `of ${state.names[row].owner}`}`);
    this.heapLevels = paintHeap(this.heap, curve, state.start, state.end);
  }

  paintOneRow() {
    const picture = this.oneRow.answer;
    fill(this.depthTitle, "Depth view ", element("span", {}, this.state.names[this.state.row]?.whole));
    if (picture) this.frameAt = paintDepths(this.depths, this.levels, this.state, picture);
  }
}
