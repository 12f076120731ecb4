// The source of the selected row, with the cost of each line.

import { adjust, get } from "../address.js";
import { askOnce, isStandalone, Refusal } from "../api.js";
import { element, emptyState, fill } from "../dom.js";
import { percent } from "../units.js";
import { fillCallPath } from "./calls.js";
import { Cell, widthOf } from "./cells.js";
import { baseName, moduleOf } from "./labels.js";
import { VirtualList } from "./list.js";
import { rowsOfFile } from "./rows.js";
import { callSite, FRAMES, LINE, NONE, nearest } from "./tree.js";

/**
 * @typedef {import("./rows.js").Row} Row @typedef {import("./scene.js").Scene} Scene @typedef {import("./tree.js").Tree} Tree
 * @typedef {{lines: string[] | null, ranges: Int32Array, styles: string[]}} Text
 */

const LINE_HEIGHT = 19;
const LONGEST_LINE = 2000;
const CODE_FIELDS = 4; // of a range: its line, its first and last column, and its style

/** @param {Tree} tree @param {number} context */
function hasText(tree, context) {
  return tree.line[context] > 0 && ["copied", "changed"].includes(tree.files[tree.file[context]]?.state);
}

/** The closest call above a context whose source is known. @param {Tree} tree @param {number} context */
function knownCall(tree, context) {
  let site = callSite(tree, context);
  while (site !== NONE && !hasText(tree, site)) site = callSite(tree, site);
  return site;
}

/** @param {Text} text @param {number} index */
export function coloured({ lines, ranges, styles }, index) {
  const letters = [...(lines?.[index] ?? "").slice(0, LONGEST_LINE)];
  let [low, high] = [0, ranges.length / CODE_FIELDS];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ranges[middle * CODE_FIELDS] < index) low = middle + 1;
    else high = middle;
  }
  const pieces = [];
  let done = 0;
  for (let at = low * CODE_FIELDS; ranges[at] === index && done < letters.length; at += CODE_FIELDS) {
    const [start, stop, style] = ranges.subarray(at + 1, at + CODE_FIELDS);
    const token = element("span", { class: styles[style] }, letters.slice(start, stop).join(""));
    pieces.push(letters.slice(done, start).join(""), token);
    done = stop;
  }
  return [...pieces, letters.slice(done).join(""), (lines?.[index]?.length ?? 0) > LONGEST_LINE && "…"];
}

/** Why a context's source cannot be shown. @param {Tree} tree @param {number} context */
function whyMissing(tree, context) {
  const file = tree.files[tree.file[context]];
  const { path, problem } = moduleOf(tree, context);
  if (file?.state === "missing")
    return `${baseName(file.path)} was not found. If it has moved, tell pyprof where with -R OLD=NEW.`;
  if (file?.state === "unused") return `No cost lies in ${file.path}, so it was not kept.`;
  if (file) return `The line in ${file.path} is not known.`;
  if (problem) return `${problem}.`;
  return path
    ? `${baseName(path)} has no lines here. Only code built with -g has them.`
    : "No file or line was recorded for this row.";
}

export function createSource() {
  /** @type {Scene} */
  let scene;
  /** @type {Text} */
  let text;
  let file = NONE;
  let marked = 0;
  /** The numbers of the lines that are listed, where there is no text. @type {number[] | null} */
  let only = null;
  /** @type {Map<number, Row>} */
  let lines = new Map();
  /** @type {Map<number, Row[]>} */
  let loops = new Map();
  let hottest = 0;
  let shown = NONE;
  let turn = 0;

  const list = new VirtualList(
    { class: "code", role: "grid", "aria-label": "Source", onmousedown, onkeydown },
    LINE_HEIGHT,
    render,
  );
  const bar = element("div", { class: "bar" });
  const message = element("div", { class: "message" });
  const calls = element("div", { class: "calls" });

  /** @param {number} index */
  function render(index) {
    const number = only ? only[index] : index + 1;
    const row = lines.get(number);
    const { main, tree, columns } = scene;
    const badges = (loops.get(number) ?? [])
      .filter((loop) => main.inclusive(loop) > 0)
      .map((loop) => {
        const { vectors } = tree.loops[tree.loop[loop.members[0]]];
        return element(
          "span",
          { class: "badge loop" },
          `loop ${percent(main.share(main.inclusive(loop)))}, ${vectors}`,
        );
      });
    const heat = row && hottest ? main.exclusive(row) / hottest : 0;
    return element(
      "div",
      {
        role: "row",
        "aria-rowindex": number + 1,
        "aria-selected": String(number === marked),
        style: { "--heat": `${Math.round(30 * Math.sqrt(heat))}%` },
      },
      ...columns
        .slice(0, 2)
        .map((column) => (row ? new Cell().show(column, row).element : element("div", { role: "gridcell" }))),
      element(
        "div",
        {
          role: "gridcell",
          class: `number dim${badges.length ? " looping" : ""}`,
          title: badges.map((badge) => badge.textContent).join("\n") || null,
        },
        String(number),
      ),
      element(
        "div",
        { role: "gridcell", class: "text" },
        only
          ? element("span", { class: "dim" }, `in ${tree.functions.name[tree.func[row?.members[0] ?? 0]]}`)
          : element("code", {}, ...coloured(text, number - 1)),
        ...badges,
      ),
    );
  }

  /** @param {Row | undefined} row */
  function selectLine(row) {
    if (row && scene.main.inclusive(row) > 0) adjust({ context: scene.main.heaviestMember(row), up: null, site: null });
  }

  /** @param {MouseEvent} event */
  function onmousedown(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    // The code itself is left free for copying.
    if (target.closest(".number")) selectLine(lines.get(Number(target.closest("[aria-rowindex]")?.ariaRowIndex) - 1));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const numbers = costlyLines();
    const next =
      event.key === "ArrowDown" ? numbers.find((one) => one > marked) : numbers.findLast((one) => one < marked);
    selectLine(lines.get(next ?? 0));
  }

  function costlyLines() {
    return [...lines.values()]
      .filter((row) => scene.main.inclusive(row) > 0)
      .map(({ key }) => key)
      .sort((one, other) => one - other);
  }

  /** @param {number} wanted */
  function groupLines(wanted) {
    const rows = rowsOfFile(scene.tree, wanted);
    file = wanted;
    lines = new Map(rows.lines.map((row) => [row.key, row]));
    loops = new Map();
    for (const row of rows.loops) {
      const number = scene.tree.line[row.members[0]];
      loops.set(number, [...(loops.get(number) ?? []), row]);
    }
  }

  /** The line with the most cost in a frame or a loop, if it lies in the same file. @param {number} context */
  function hottestLineIn(context) {
    const { tree, main } = scene;
    let best = context;
    for (let at = context + 1; at < tree.end[context]; at = tree.kind[at] === LINE ? tree.end[at] : at + 1) {
      const isLine = tree.kind[at] === LINE && tree.file[at] === file && tree.line[at] > 0;
      if (isLine && (best === context || main.under(at) > main.under(best))) best = at;
    }
    return tree.line[best];
  }

  /** @param {number} context */
  function scrollTo(context) {
    /** @param {number} number */
    const indexOf = (number) =>
      only
        ? Math.max(
            0,
            only.findIndex((one) => one >= number),
          )
        : number - 1;
    const [start, hot] = [indexOf(marked), indexOf(hottestLineIn(context))];
    if (Math.abs(hot - start) < list.rowsInSight - 4 && start !== hot)
      list.scrollTo((start + hot - list.rowsInSight) / 2 + 1);
    else list.reveal(hot);
  }

  /** @param {number} context @returns {Promise<[Text | null, string]>} */
  async function load(context) {
    const { tree } = scene;
    if (!hasText(tree, context)) return [null, whyMissing(tree, context)];
    try {
      const found = await askOnce("profile-source", { file: tree.file[context] });
      const isChanged = tree.files[tree.file[context]].state === "changed";
      if (!found.lines) return [null, "The database has lost its copy of this file."];
      return [found, isChanged ? "This file has changed since the run, so its text may not match the costs." : ""];
    } catch (error) {
      if (!(error instanceof Refusal && isStandalone)) throw error;
      return [null, "This source was left out to keep the file small. Run pyviewer on the run itself to see it."];
    }
  }

  /** @param {number} context @param {number} own @param {number} call */
  function fillBar(context, own, call) {
    const { tree } = scene;
    const path = tree.files[tree.file[context]]?.path ?? "";
    const hadFocus = bar.contains(document.activeElement);
    /** @param {string} title @param {number} target @param {string} site */
    const button = (title, target, site) =>
      element("button", { "aria-pressed": String(context === target), onclick: () => adjust({ site }) }, title);
    const folder = path.slice(0, -baseName(path).length);
    fill(
      bar,
      element(
        "span",
        { class: "path", title: path },
        element("span", { class: "scope" }, folder),
        element("b", {}, baseName(path) || "Source"),
      ),
      call !== NONE &&
        element("span", { class: "choices" }, button("Code", own, "own"), button("Call site", call, "call")),
    );
    if (hadFocus) [...bar.querySelectorAll("button")].find((one) => one.ariaPressed === "true")?.focus();
  }

  return {
    element: element("section", { class: "source", "aria-label": "Source" }, bar, message, list.element, calls),

    /** @param {Scene} next @param {import("./scene.js").Selected & {row: Row}} selection */
    async show(next, { row, context: selected }) {
      const { tree, main, columns } = next;
      const own =
        row.is === "caller" ? row.places[Math.max(0, row.members.indexOf(nearest(tree, selected, FRAMES)))] : selected;
      const call = knownCall(tree, own);
      const wantsCall = get("site") === "call" || (get("site") !== "own" && !hasText(tree, own));
      const context = wantsCall && call !== NONE ? call : own;
      const mine = ++turn;
      scene ??= next;
      const [found, note] = await load(context);
      if (mine !== turn) return;

      scene = next;
      if (tree.file[context] !== file) groupLines(tree.file[context]);
      if (found) text = found;
      only = found ? null : costlyLines();
      marked = tree.line[context];
      hottest = [...lines.values()].reduce((most, line) => Math.max(most, main.exclusive(line)), 0);
      // A file that has changed may be shorter than its costs.
      const length =
        only?.length ?? [...lines.keys()].reduce((most, number) => Math.max(most, number), text.lines?.length ?? 0);
      list.element.hidden = length === 0;
      calls.hidden = length > 0;
      if (!length) fillCallPath(calls, tree, own);
      list.setLength(length);
      fillBar(context, own, call);
      fill(message, length ? note && element("p", {}, note) : emptyState("No source", note));
      const titles = [...columns.slice(0, 2).map(({ side }) => side), "line", "summed over all calls"];
      fill(
        list.head,
        element(
          "div",
          { role: "row" },
          ...titles.map((title) => element("div", { role: "columnheader", class: "number" }, title)),
        ),
      );
      list.element.style.setProperty("--wide-gutter", `${widthOf(columns[0])}px`);
      list.element.style.setProperty(
        "--columns",
        `repeat(2, var(--gutter)) ${8 * Math.max(4, String(only?.at(-1) ?? length).length) + 16}px 1fr`,
      );
      if (shown !== context) scrollTo(context);
      shown = context;
      list.draw();
    },
  };
}
