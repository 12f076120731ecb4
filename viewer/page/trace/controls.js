// The toolbar, and the notes under the timeline.

import { adjust, go } from "../address.js";
import { element, fill } from "../dom.js";
import { count, digits, time } from "../units.js";

/** @typedef {import("./state.js").State} State */

const TOGGLES = [
  ["arrows", "Arrows", "Messages, and launches of GPU work (m)"],
  ["path", "Critical path", "What the run's length depends on (c)"],
  ["waiting", "Waiting", "Where a row waits for another (w)"],
  ["blame", "Blame", "The code that makes others wait (b)"],
];
const HELP = [
  ["Drag", "zoom into an interval"],
  ["Wheel, + −", "zoom"],
  ["Shift-drag, Shift-wheel, ← →", "pan"],
  ["0, Home", "the whole run"],
  ["Click, Enter", "the call stack"],
  ["Shift ← →, ↑ ↓", "move the cursor"],
  ["Alt-wheel, ] [", "taller or shorter rows"],
  ["Wheel on names, PgUp PgDn", "scroll"],
  [". ,", "deeper or shallower"],
  ["p", "phases"],
  ["m c w b", "arrows, critical path, waiting, blame"],
];

/** @param {string} key @param {string} name @param {string} title @param {string[]} examples */
function textBox(key, name, title, examples) {
  const input = element("input", {
    type: "search",
    list: `trace-${key}`,
    placeholder: name,
    "aria-label": name,
    title,
    spellcheck: "false",
    oninput: () => adjust({ [key]: input.value || null, ...(key === "rows" && { scroll: null, shown: null }) }),
  });
  const list = element("datalist", { id: `trace-${key}` }, ...examples.map((value) => element("option", { value })));
  return { input, list };
}

/** @param {string} text @param {string} title @param {() => void} onclick */
function button(text, title, onclick) {
  return element("button", { title, "aria-label": text.length > 2 ? null : title, onclick }, text);
}

/** @param {Node[]} children */
function group(...children) {
  return element("span", { class: "trace-group" }, ...children);
}

export class Toolbar {
  /** @param {State} state @param {(step: number) => void} deepen */
  constructor(state, deepen) {
    this.state = state;
    this.phases = button("Phases", "Show each call path at the depth that tells phases apart (p)", () =>
      state.depth ? adjust({ depth: null }) : deepen(0),
    );
    this.depth = element("input", {
      type: "number",
      min: 1,
      placeholder: "Depth",
      "aria-label": "Depth",
      title: "Show every call path at this depth (. and ,)",
      oninput: () => adjust({ depth: this.depth.value || null }),
    });
    this.whole = button("Whole run", "The whole run, and all rows (0)", () => state.reset());
    this.taller = button("⇕+", "Taller rows (])", () => state.zoomRows(2));
    this.shorter = button("⇕−", "Shorter rows ([)", () => state.zoomRows(1 / 2));
    this.rows = textBox("rows", "Filter rows", "Such as: rank 0-3, gpu", ["all", "thread 0", "gpu", "rank 0-3"]);
    this.colours = textBox("colours", "Colour by name", "Parts of names, with * and |; a comma starts another colour", [
      "wait|barrier|sync|finish|idle",
      "MPI_",
      "send, recv|wait, reduce|barrier|bcast|gather",
    ]);
    this.toggles = TOGGLES.map(([name, text, title]) => button(text, title, () => state.toggle(name)));
    this.toggles[0].disabled = !state.outline.has_links;
    const keys = HELP.flatMap(([how, what]) => [element("dt", {}, how), element("dd", {}, what)]);
    this.element = element(
      "div",
      { class: "toolbar" },
      group(
        button("−", "Zoom out (−)", () => state.zoom(1 / 2)),
        button("+", "Zoom in (+)", () => state.zoom(2)),
        this.shorter,
        this.taller,
        this.whole,
      ),
      group(this.phases, this.depth),
      ...[this.rows, this.colours].flatMap(({ input, list }) => [input, list]),
      group(...this.toggles),
      element("button", { popovertarget: "trace-help", "aria-label": "Mouse and keys", title: "Mouse and keys" }, "?"),
      element("dl", { id: "trace-help", popover: true }, ...keys),
    );
  }

  update() {
    const { state } = this;
    this.phases.ariaPressed = String(!state.depth);
    /** @type {[HTMLInputElement, string][]} */
    const texts = [
      [this.depth, state.depth ? String(state.depth) : ""],
      [this.rows.input, state.filter ?? ""],
      [this.colours.input, state.colours],
    ];
    for (const [input, text] of texts) if (input.value !== text) input.value = text;
    this.taller.disabled = state.visible.length <= 1;
    this.shorter.disabled = state.visible.length === state.listed.length;
    for (const [index, [name]] of TOGGLES.entries())
      this.toggles[index].ariaPressed = String(state.overlays.includes(name));
  }
}

/** @param {import("./source.js").Overlay} overlay @param {string} noun @param {string} choice */
function linksNote({ links, links_left_out }, noun, choice) {
  const drawn = links.to_ns.length;
  const stored = links_left_out ? ` (this file leaves out ${digits(links_left_out)} more in the run)` : "";
  if (drawn === links.total) return count(drawn, noun) + stored;
  return `${choice} ${digits(drawn)} of ${count(links.total, noun)}${stored}; zoom in for all`;
}

/**
 * Says what the marks mean, and what is left out.
 * @param {HTMLElement} box @param {State} state @param {number} drawnRows @param {boolean} isCoarse
 * @param {import("./timeline.js").Overlays} overlays @param {{steps: import("./source.js").Steps, most_records: number} | null} stored
 */
export function showNotes(box, state, drawnRows, isCoarse, overlays, stored) {
  const { outline, visible, listed } = state;
  const { path, waiting, blame, arrows } = overlays;
  /** @param {string} mark @param {import("../dom.js").Child[]} children */
  const note = (mark, ...children) =>
    element("span", {}, mark && element("i", { class: `trace-swatch trace-${mark}` }), ...children);
  const hidden = outline.rows.length - listed.length;
  const isWorking = !outline.refusal && state.overlays.some((name) => !overlays[name]);
  const coarsest = Math.max(...[stored, path, waiting, blame].map((one) => one?.steps?.coarsest_ns ?? 0));
  const showAll = element("button", { onclick: () => go({ rows: "all", scroll: null, shown: null }) }, "show all");
  fill(
    box,
    isCoarse && element("b", {}, `Reading the trace; so far ${count(outline.surveyed.length, "row")} stand for all…`),
    isWorking && visible.length > 0 && element("b", {}, "Working out who waited for whom…"),
    state.overlays.length > 0 && outline.refusal && element("b", {}, outline.refusal),
    path && note("path", "Critical path"),
    waiting && note("waiting", "Waiting"),
    blame &&
      note(
        "blame",
        `Blame, up to ${time(blame.most_ns)}. Dashes lead from cause to wait: `,
        linksNote(blame, "wait", "the longest"),
      ),
    arrows && note("", linksNote(arrows, "arrow", "A random")),
    drawnRows < visible.length &&
      note("", `${digits(drawnRows)} of ${count(visible.length, "row")} are drawn; ] makes them taller`),
    hidden > 0 && note("", `${count(hidden, state.filter ? "row" : "idle thread")} hidden: `, showAll),
    stored &&
      note(
        "",
        `This file holds at most ${count(stored.most_records, "record")}`,
        coarsest
          ? `, so the trace is reduced: steps under ${time(coarsest)} may be missing`
          : ", which is enough for this whole trace",
      ),
  );
}
