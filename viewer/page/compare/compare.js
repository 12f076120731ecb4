// Two runs side by side: what changed in all, and then row by row.

import { adjust, get, go } from "../address.js";
import { askOnce } from "../api.js";
import { element, emptyState, fill } from "../dom.js";
import { digits, spell, time } from "../units.js";
import { changeTable, relative, signed, tone } from "./changes.js";

/** @type {Record<string, string>} */
const TITLES = { function: "Functions", loop: "Loops", kernel: "Kernels", path: "Call paths" };

/** @param {string} title @param {string} value @param {string} detail @param {string} [colour] */
function figure(title, value, detail, colour) {
  return element(
    "div",
    {},
    element("span", {}, title),
    element("b", { class: colour }, value),
    element("span", { title: detail }, detail),
  );
}

/** @param {any} pair @param {any} choices @param {any} answer */
function summary(pair, choices, { metric, unit, totals, total_verdict, overall, caveats }) {
  const [before, after] = totals;
  const sides = [pair.before, pair.after].map(({ name, command }, side) => {
    const { elapsed, who } = choices.runs[side];
    const title = `${side ? "After" : "Before"}: ${name}`;
    return figure(title, spell(totals[side], unit), `${time(elapsed)} elapsed, ${who}; ${command}`);
  });
  const colour = tone({ before, after, verdict: total_verdict });
  const change = figure(`Change in ${metric}`, signed(after - before, unit), relative(before, after), colour);
  const notes = [...caveats, ...choices.warnings].map((text) => element("li", {}, text));
  return [
    element("div", { class: "figures" }, ...sides, change),
    element("p", { id: "overall" }, overall),
    notes.length > 0 && element("ul", { class: "warnings" }, ...notes),
  ];
}

/** @param {any} answer @param {string} by */
function changes(answer, by) {
  const text = (get("match") ?? "").toLowerCase();
  const rows = answer.rows.filter(
    (/** @type {any} */ { name, callers, where, verdict }) =>
      (verdict === "changed" || !get("changed")) && [name, where, ...callers].join("\n").toLowerCase().includes(text),
  );
  return [
    rows.length > 0
      ? changeTable(rows, answer, TITLES[by], by === "function")
      : element("p", { class: "dim" }, `No ${TITLES[by].toLowerCase()} to show.`),
    element(
      "div",
      { class: "links dim" },
      element("span", {}, answer.noise),
      answer.more > 0 && element("span", {}, `${digits(answer.more)} more rows are left out.`),
      element("code", {}, answer.command),
    ),
  ];
}

/** @param {HTMLElement} panel */
export async function openCompare(panel) {
  const [pair, choices] = await Promise.all([askOnce("compare-runs"), askOnce("compare-choices")]);
  /** @type {{kinds: string[], metrics: string[]}} */
  const { kinds, metrics } = choices;
  const buttons = kinds.map((kind) => element("button", { onclick: () => go({ rows: kind }) }, TITLES[kind]));
  const menu = element(
    "select",
    { "aria-label": "Metric", onchange: () => go({ metric: menu.value }), hidden: metrics.length === 0 },
    ...metrics.map((name) => element("option", { value: name }, name)),
  );
  const only = element(
    "button",
    { onclick: () => adjust({ changed: get("changed") ? null : 1 }) },
    "Beyond noise only",
  );
  const find = element("input", {
    type: "search",
    placeholder: "Find",
    "aria-label": "Find a row",
    oninput: () => adjust({ match: find.value || null }),
  });
  const [top, bottom] = [element("div"), element("section", { class: "card", "aria-label": "Changes" })];
  fill(
    panel,
    element("div", { class: "toolbar" }, ...buttons, menu, only, find),
    element("div", { class: "sheet" }, top, bottom),
  );

  let latest = 0;
  return async () => {
    const turn = ++latest;
    const by = kinds.find((kind) => kind === get("rows")) ?? kinds[0];
    const answer = await askOnce("compare", { by, metric: metrics.find((name) => name === get("metric")) ?? "" });
    if (turn !== latest) return;
    for (const [index, button] of buttons.entries()) button.ariaPressed = String(kinds[index] === by);
    only.ariaPressed = String(Boolean(get("changed")));
    if (document.activeElement !== find) find.value = get("match") ?? "";
    bottom.hidden = Boolean(answer.problem);
    if (answer.problem) return fill(top, emptyState("These runs have no metric in common", answer.problem));
    menu.value = answer.metric;
    fill(top, ...summary(pair, choices, answer));
    fill(bottom, ...changes(answer, by));
  };
}
