// The statistics of the interval, which are the legend too, and the call stack at the cursor.

import { adjust, go } from "../address.js";
import { element, fill } from "../dom.js";
import { count, digits, percent, spell, time } from "../units.js";
import { spellInstant } from "./bands.js";
import { colouringOf, css, nameOf, stackOf } from "./colours.js";
import { shorterNames } from "./drawing.js";
import { nestOf } from "./regions.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./source.js").Picture} Picture */

const MOST_LISTED = 40;
const MOST_FRAMES = 300;
const LONGEST_NAME = 20;
// What is left from an earlier visit could hide the frame.
const WHOLE_PROFILE = { zoom: null, find: null, rank: null, thread: null, up: null, site: null };

/** @param {number} colour */
export function swatch(colour) {
  return element("i", { class: "trace-swatch", style: { background: css(colour) } });
}

/** Names often differ only at their ends, so the middle is what gives way. @param {string} name */
function brief(name) {
  const forms = shorterNames(name);
  const text = name.length <= LONGEST_NAME ? name : forms[forms.length - 1];
  const parts = /^(.+)(::\w{1,15})$/.exec(text)?.slice(1) ?? /^(.{9,})(.{8})$/u.exec(text)?.slice(1) ?? [text];
  return parts.map((part) => element("span", {}, part));
}

/** Keeps the keyboard's place. @param {HTMLElement} parent @param {import("../dom.js").Child[]} children */
function refill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute("title");
  fill(parent, ...children);
  if (focused) [...parent.querySelectorAll("button")].find((button) => button.title === focused)?.focus();
}

/** @param {HTMLElement} box @param {State} state @param {Picture} picture */
export function showStatistics(box, state, { window, cells, frames }) {
  const { entries, entry } = colouringOf(frames, state);
  const counts = new Float64Array(entries.length);
  for (let cell = 0; cell < cells.length; cell++) counts[entry[cells[cell]]]++;
  const busy = cells.length - counts[0];
  const cellNs = ((window.end - window.start) * state.visible.length) / cells.length;
  const ids = [...entries.keys()].filter((id) => id && counts[id]);
  ids.sort((a, b) => Number(entries[a].isFaded) - Number(entries[b].isFaded) || counts[b] - counts[a]);

  /** @param {Node | string} name @param {number} amount */
  const line = (name, amount) =>
    element(
      "tr",
      {},
      element("td", {}, name),
      element("td", { class: "number dim" }, spell(amount * cellNs, "nanoseconds", busy * cellNs)),
      element("td", { class: "number" }, percent(amount / busy)),
    );
  const lines = ids.slice(0, MOST_LISTED).map((id) => {
    const { name, colour } = entries[id];
    const isLit = state.colours === `"${name}"`;
    const onclick = () => go({ colours: isLit ? null : `"${name}"` });
    const attributes = { title: name, onclick, "aria-pressed": String(isLit) };
    return line(element("button", attributes, swatch(colour), ...brief(name)), counts[id]);
  });
  const rest = ids.slice(MOST_LISTED).reduce((sum, id) => sum + counts[id], 0);
  if (rest) lines.push(line(`${digits(ids.length - MOST_LISTED)} more`, rest));

  const period = state.outline.period_ns;
  const basis = period ? `; code outside traced calls from a sample every ${time(period)}` : "";
  refill(
    box,
    element(
      "h2",
      {},
      "In view ",
      element("span", {}, `${time(state.length)} of ${count(state.visible.length, "row")}`),
    ),
    element("div", { class: "trace-list" }, element("table", {}, element("tbody", {}, ...lines))),
    element(
      "p",
      { class: "dim" },
      busy
        ? `Elapsed time, summed over rows. Estimated from ${count(cells.length, "point")}${basis}.`
        : "Nothing was recorded in this interval.",
    ),
  );
}

/** @param {HTMLElement} box @param {State} state @param {Picture | null} picture of the one point */
export function showStack(box, state, picture) {
  if (!picture) {
    const advice = element("p", { class: "dim" }, "Click the timeline, or press Enter on it.");
    return fill(box, element("h2", {}, "Call stack"), advice);
  }
  const { window, cells, frames } = picture;
  const { ownColour, shown, depth } = colouringOf(frames, state);
  const stack = stackOf(frames, cells[0]).reverse();
  const items = stack.slice(0, MOST_FRAMES).map((frame) => {
    const [name, file, line] = [nameOf(frames, frame), frames.files[frames.file[frame - 1]], frames.line[frame - 1]];
    const site = file && line ? `, ${frames.is_inlined[frame - 1] ? "inlined" : "called"} at ${file}:${line}` : "";
    const toProfile = () =>
      go({ view: "profile", tab: "top-down", context: frames.context[frame - 1], ...WHOLE_PROFILE });
    return element(
      "li",
      { "aria-current": frame === shown[cells[0]] && "true" },
      element("span", { class: "number dim" }, String(depth[frame])),
      element(
        "button",
        { title: name + site, onclick: () => adjust({ depth: depth[frame] }) },
        swatch(ownColour[frame]),
        ...brief(name),
      ),
      element("button", { title: `Show ${name} in the profile`, onclick: toProfile }, "Profile"),
    );
  });
  const where = `${state.names[window.rows[0]].whole} at ${spellInstant(window.start, state.length / 1000, state.end)}`;
  refill(
    box,
    element("h2", {}, "Call stack ", element("span", {}, where)),
    items.length
      ? element("ol", { class: "trace-list" }, ...items)
      : element("p", { class: "dim" }, absence(state, window.rows[0])),
    stack.length > MOST_FRAMES &&
      element("p", { class: "dim" }, `${count(stack.length - MOST_FRAMES, "outer frame")} more`),
  );
}

/** Why a row may show nothing. @param {State} state @param {number} row */
export function absence({ outline }, row) {
  if (outline.rows[row].thread === undefined) return "The stream is idle.";
  if (!outline.period_ns) return "The thread is in no region.";
  return outline.has_waits
    ? "Nothing was recorded."
    : "Not running, or too briefly for a sample. pyrun -e REALTIME shows where threads wait.";
}

/**
 * What the pointer is over.
 * @param {State} state @param {Picture} picture @param {import("./timeline.js").Overlays} overlays @param {number} row
 * @param {number} column
 */
export function describePoint(state, { window, cells, frames }, overlays, row, column) {
  const line = window.rows.indexOf(row);
  if (line < 0 || column < 0) return [];
  const { entries, entry, shown } = colouringOf(frames, state);
  const cell = line * window.columns + column;
  const frame = cells[cell];
  const { name, colour } = entries[entry[frame]];
  const callers = stackOf(frames, shown[frame]).slice(-4, -1).reverse();
  const [path, wait, blame, band] = [overlays.path, overlays.waiting, overlays.blame, overlays.regions].map(
    (overlay) => (JSON.stringify(overlay?.window) === JSON.stringify(window) ? overlay?.cells?.[cell] : 0),
  );
  const facts = [path && "On the critical path"];
  const { bands } = state.outline;
  if (band && bands)
    facts.push(
      `Region: ${nestOf(bands, band)
        .map((one) => bands.names[one - 1].slice(0, 100))
        .join(" > ")}`,
    );
  if (wait && overlays.waiting) {
    const { kinds } = overlays.waiting;
    const cause = state.names[Math.floor(wait / kinds.length) - 2]?.whole ?? "the run";
    facts.push(`Waits for ${cause}: ${kinds[wait % kinds.length]}`);
  }
  if (blame && overlays.blame) {
    const { most_ns, total_ns, full } = overlays.blame;
    const ns = (blame / full) * most_ns;
    facts.push(`On this row, to blame for about ${time(ns)}, ${percent(ns / total_ns)} of all waiting`);
  }
  return [
    frame ? element("b", {}, swatch(colour), name.slice(0, 300)) : element("div", {}, absence(state, row)),
    ...callers.map((caller) => element("div", { class: "dim" }, `in ${nameOf(frames, caller).slice(0, 300)}`)),
    ...facts.map((fact) => (fact ? element("div", {}, fact) : null)),
  ];
}
