// Where the time went: by kind, and by function.

import { linkTo } from "../address.js";
import { element } from "../dom.js";
import { percent, spell, time } from "../units.js";
import { bar, card, facts, swatch } from "./card.js";

/** @param {[string, number | null, string][]} parts Each is a name, a time and a colour. @param {string} ofWhat */
function split(parts, ofWhat) {
  const known = parts.flatMap(([name, ns, colour]) => (ns === null ? [] : [{ name, ns, colour }]));
  const total = known.reduce((sum, { ns }) => sum + ns, 0);
  if (!total) return null;
  return element(
    "div",
    { class: "split" },
    bar(known.map(({ ns, colour }) => [ns / total, colour])),
    element(
      "div",
      { class: "legend" },
      ...known.map(({ name, ns, colour }) => element("span", {}, swatch(colour), `${percent(ns / total)} ${name}`)),
      element("span", { class: "dim" }, `of ${time(total)} ${ofWhat}`),
    ),
  );
}

/** @param {any} overview */
export function timeCard({ split: times, totals, gpu }) {
  const offCpu = totals["REALTIME:OFF_CPU"];
  const splits = [
    times &&
      split(
        [
          ["compute", times.compute, "compute"],
          ["MPI", times.mpi, "mpi"],
          ["OpenMP idle", times.openmp_idle, "idle"],
        ],
        "wall time",
      ),
    offCpu !== undefined &&
      split(
        [
          ["on CPU", totals.REALTIME - offCpu, "sky"],
          ["off CPU", offCpu, "idle"],
        ],
        "in all threads",
      ),
  ];
  const span = gpu.uses.reduce((/** @type {number} */ sum, /** @type {any} */ use) => sum + (use.span ?? 0), 0);
  const busy = gpu.uses.reduce((/** @type {number} */ sum, /** @type {any} */ use) => sum + (use.busy ?? 0), 0);
  splits.push(
    split(
      [
        ["GPU busy", busy, "gpu"],
        ["idle", span - busy, "idle"],
      ],
      gpu.uses.length > 1 ? `on ${gpu.uses.length} GPUs` : `on ${gpu.uses[0]?.name || "the GPU"}`,
    ),
  );
  if (!splits.some(Boolean) && !gpu.headline) return null;
  return card("The split of time", ...splits, facts([["GPU", gpu.headline]]));
}

/** @param {any} overview */
export function functionsCard({ functions, metric }) {
  if (!functions.length) return card("Costliest functions", element("p", { class: "dim" }, "Nothing was sampled."));
  const rows = functions.map((/** @type {any} */ { name, where, exclusive, context, is_mpi }) =>
    element(
      "tr",
      {},
      element("td", { class: "number" }, spell(exclusive, metric.unit, metric.total)),
      element("td", { class: "number" }, percent(exclusive / metric.total)),
      element("td", {}, bar([[exclusive / metric.total, is_mpi ? "mpi" : "compute"]])),
      element(
        "th",
        { scope: "row", title: name },
        element("a", { href: linkTo({ view: "profile", tab: "flat", context }) }, name),
      ),
      element("td", { class: "dim where", title: where }, where),
    ),
  );
  return card(`Costliest functions, by their own ${metric.name}`, element("table", { id: "costliest" }, ...rows));
}
