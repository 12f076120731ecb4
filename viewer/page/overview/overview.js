// The first thing that one sees: what ran, what to fix, where the time went, and how far to trust that.

import { askOnce } from "../api.js";
import { element, fill } from "../dom.js";
import { count, spell, time } from "../units.js";
import { balanceCard } from "./balance.js";
import { card } from "./card.js";
import { showFindings } from "./findings.js";
import { tableCard } from "./tables.js";
import { functionsCard, timeCard } from "./time.js";
import { trustCard } from "./trust.js";

/** @param {any} facts */
function headline(facts) {
  const { metric, ranks, processes, threads, nodes } = facts;
  const who = [
    ranks && count(ranks, "rank"),
    processes !== ranks && count(processes, "process"),
    count(threads, "thread"),
  ];
  const started = new Date(facts.started);
  const figures = [
    [time(facts.elapsed), "elapsed"],
    [spell(metric.total, metric.unit), metric.name],
    [who.filter(Boolean).join(", "), `on ${nodes.length === 1 ? nodes[0] : count(nodes.length, "node")}`],
  ];
  if (!Number.isNaN(started.getTime()))
    figures.push([started.toLocaleDateString(), `at ${started.toLocaleTimeString()}`]);
  return element(
    "div",
    { class: "figures" },
    ...figures.map(([value, label]) => element("div", {}, element("b", {}, value), element("span", {}, label))),
  );
}

/** @param {HTMLElement} panel */
export async function openOverview(panel) {
  const [run, facts] = await Promise.all([askOnce("run"), askOnce("overview")]);
  const findings = element("div", { id: "findings" }, element("p", { class: "dim" }, "Looking for what to fix…"));
  const balance = balanceCard(facts);
  fill(
    panel,
    headline(facts),
    element(
      "div",
      { class: "columns" },
      element("div", {}, card("What to fix first", findings), functionsCard(facts)),
      element("div", {}, timeCard(facts), balance?.card, ...facts.tables.map(tableCard), trustCard(facts)),
    ),
  );
  // These may take seconds, and the rest need not wait.
  const found = askOnce("overview-findings").then((answer) => showFindings(findings, answer, run, facts));
  return () => {
    balance?.draw();
    return found;
  };
}
