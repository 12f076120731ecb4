// The source around the chosen line, with the misses, miss ratio and utilisation of each line.

import { linkTo } from "../address.js";
import { askOnce, Refusal } from "../api.js";
import { element, emptyState, fill } from "../dom.js";
import { coloured } from "../profile/source.js";
import { digits } from "../units.js";
import { shareOrBlank } from "./lists.js";

const LINES_AROUND = 150;

/** @param {any} answer */
export function createListing(answer) {
  const heading = element("div", { class: "toolbar" });
  const code = element("div", { class: "code", tabindex: 0, role: "region", "aria-label": "Source" });
  let turn = 0;

  /** @param {number} file */
  function textOf(file) {
    return askOnce(answer.is_profiled ? "profile-source" : "cache-source", { file }).catch((error) => {
      if (error instanceof Refusal) return null;
      throw error;
    });
  }

  /** @param {any} row @param {any} text */
  function table(row, text) {
    /** @type {[number, number, number | null, number | null][]} */
    const counted = answer.lines[row.file] ?? [];
    const byLine = new Map(counted.map(([line, ...figures]) => [line, figures]));
    const most = counted.reduce((found, [, misses]) => Math.max(found, misses), 1);
    const [first, last] = [Math.max(1, row.line - LINES_AROUND), Math.min(text.lines.length, row.line + LINES_AROUND)];
    const lines = Array.from({ length: last - first + 1 }, (_, index) => {
      const number = first + index;
      const [misses, ratio, used] = byLine.get(number) ?? [0, null, null];
      const texts = [misses ? digits(misses) : "", shareOrBlank(misses ? ratio : null), shareOrBlank(used)];
      const note = number === row.outer_loop_line && element("mark", {}, "along cache lines");
      return element(
        "tr",
        { "aria-current": number === row.line && "true", style: { "--heat": misses / most } },
        ...texts.map((figure) => element("td", { class: "number" }, figure)),
        element("td", { class: "number dim" }, String(number)),
        element("td", { class: "text" }, ...coloured(text, number - 1), note),
      );
    });
    const titles = ["Misses", "Ratio", "Used", "", ""].map((title) => element("th", { class: "number" }, title));
    return element("table", {}, element("tr", {}, ...titles), ...lines);
  }

  /** @param {any} row */
  async function show(row) {
    const mine = ++turn;
    const text = row?.line && row.file >= 0 ? await textOf(row.file) : null;
    if (mine !== turn) return;
    const link = row && answer.is_profiled && linkTo({ view: "profile", context: row.context, metric: "CACHE:MISSES" });
    fill(heading, element("b", {}, row?.where ?? ""), link && element("a", { href: link }, "Show in the profile"));
    if (!text?.lines || row.line > text.lines.length) {
      const why = row?.line ? "Its file is not at hand." : "Only code built with -g has lines.";
      return fill(code, emptyState("No source", why));
    }
    fill(code, table(row, text));
    const marked = /** @type {HTMLElement} */ (code.querySelector("[aria-current]"));
    code.scrollTop = marked.offsetTop - code.clientHeight / 3;
  }

  return { element: element("div", { class: "listing" }, heading, code), show };
}
