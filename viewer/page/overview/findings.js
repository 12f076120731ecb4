// The findings, each with links to its evidence.

import { linkTo } from "../address.js";
import { element, fill } from "../dom.js";
import { percent, time } from "../units.js";
import { bar } from "./card.js";

/** The metric that shows a kind of finding best, where that is not the default. @type {Record<string, string>} */
const METRICS = {
  small_messages: "MPI:COUNT",
  openmp_imbalance: "OMP:IDLE",
  idle_gpu: "GIDLE",
  redundant_sync: "GSYNC",
  gpu_allocation: "GMEM",
  small_copies: "GXCOPY",
  unoverlapped_copies: "GXCOPY",
  launch_bound: "GKER:COUNT",
  gpu_stall: "GINS",
  tiny_io: "IO:COUNT",
};
const ABOUT_WAITS = ["load_imbalance", "late_sender", "serial_section", "openmp_imbalance"];
const ABOUT_CODE_ALONE = ["scalar_loop", "gpu_stall"];

/** @param {any} finding @param {any} run @param {any} facts */
function links({ kind, context, file, line, gain }, run, facts) {
  const metric = METRICS[kind] in facts.totals ? METRICS[kind] : null;
  const place = file ? `${file.split("/").pop()}${line ? `:${line}` : ""}` : "the code";
  const overlay = ABOUT_WAITS.includes(kind) ? "path,waiting" : null;
  /** @type {[unknown, string, import("../address.js").Changes][]} */
  const choices = [
    [context !== null, `Show ${place}`, { view: "profile", tab: "top-down", context, metric }],
    [run.has_trace && !ABOUT_CODE_ALONE.includes(kind), "Show the trace", { view: "trace", overlay }],
    [gain === null, "Show the cache's problems", { view: "cache", problem: context }],
    [kind === "small_messages", "Show who talks to whom", { view: "profile", tab: "matrix" }],
  ];
  return choices.filter(([applies]) => applies).map(([, text, state]) => element("a", { href: linkTo(state) }, text));
}

/** @param {any} finding @param {any} run @param {any} facts */
function item(finding, run, facts) {
  const amount = finding.gain === null ? "of the simulated cost" : `up to ${time(finding.gain * 1e9)}`;
  const gain = [element("b", {}, percent(finding.gain_share)), amount];
  return element(
    "li",
    {},
    element("h3", {}, finding.title),
    element(
      "div",
      { class: "gain", title: "The most that fixing it could save" },
      ...gain,
      bar([[finding.gain_share, "vermilion"]]),
    ),
    element("p", {}, finding.text.slice(`${finding.title}. `.length)),
    element("div", { class: "links" }, ...links(finding, run, facts), element("code", {}, finding.command)),
  );
}

/** @param {HTMLElement} parent @param {any} answer @param {any} run @param {any} facts */
export function showFindings(parent, answer, run, facts) {
  const nothing = `No rule found anything that could save ${Math.round(100 * answer.least_share)}% of the run.`;
  const note = !run.has_trace
    ? ["Measure with ", element("code", {}, run.tracer), " to see also who causes waiting."]
    : !answer.has_read_trace && [
        "The trace is long, so these come from the profile. ",
        element("code", {}, "pyprof findings"),
        " reads it too.",
      ];
  fill(
    parent,
    answer.findings.length
      ? element("ol", {}, ...answer.findings.map((/** @type {any} */ finding) => item(finding, run, facts)))
      : element("p", {}, nothing),
    note && element("p", { class: "dim" }, ...note),
  );
}
