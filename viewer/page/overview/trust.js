// How far to trust the data.

import { element } from "../dom.js";
import { digits, percent, time } from "../units.js";
import { card, facts } from "./card.js";

/** @param {any} trust */
function samples({ samples, rate, margin, too_few }) {
  if (!samples) return null;
  const precision = too_few
    ? ": too few to trust; measure a longer run"
    : margin === null
      ? ""
      : `: shares are good to ±${Math.max(0.1, 100 * margin).toFixed(1)} points at 95% confidence`;
  return `${digits(samples)}${rate ? ` at ${digits(rate)} Hz` : ""}${precision}`;
}

/** @param {any} overview */
export function trustCard({ trust, totals }) {
  const cpu = totals.CPUTIME || totals["REALTIME:ON_CPU"];
  const dropped = trust.dropped ? `${digits(trust.dropped)} dropped` : "none dropped";
  const overhead = `${time(trust.overhead)} in the profiler${cpu ? `, ${percent(Math.min(1, trust.overhead / cpu))} of CPU time` : ""}`;
  return card(
    "How far to trust this",
    facts([
      [
        "Run",
        trust.part ?? (trust.complete ? "every process ended by itself" : "not every process has ended by itself"),
      ],
      [
        "Origin",
        trust.imported_from === "hpctoolkit"
          ? "imported from HPCToolkit"
          : trust.imported_from &&
            `imported from ${trust.imported_from.toUpperCase()}, with timed regions and no samples`,
      ],
      ["Samples", samples(trust)],
      [
        "Stacks",
        trust.samples > 0 && `${percent(1 - trust.partial_unwinds / trust.samples)} unwound to the root, ${dropped}`,
      ],
      ["Overhead", !trust.imported_from && `${overhead}${trust.samples ? ", plus signals" : ""}`],
    ]),
    trust.warnings.length > 0 &&
      element(
        "ul",
        { class: "warnings" },
        ...trust.warnings.map((/** @type {string} */ text) => element("li", {}, text)),
      ),
  );
}
