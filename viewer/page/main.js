// The frame of the page: its heading, and the choice of view.

import { get, go, onChange } from "./address.js";
import { askOnce, Refusal } from "./api.js";
import { openCache } from "./cache/cache.js";
import { openCompare } from "./compare/compare.js";
import { element, emptyState, fill } from "./dom.js";
import { openOverview } from "./overview/overview.js";
import { openProfile } from "./profile/profile.js";
import { openRoofline } from "./roofline/roofline.js";
import { onThemeChange, toggleTheme } from "./theme.js";
import { openTrace } from "./trace/trace.js";

/**
 * A view fills its panel once, and gives a function that brings it up to date with the address and the theme.
 * @typedef {(panel: HTMLElement) => Promise<() => void | Promise<void>>} Opener
 * @type {[string, Opener][]}
 */
const OPENERS = [
  ["Overview", openOverview],
  ["Profile", openProfile],
  ["Trace", openTrace],
  ["Compare", openCompare],
  ["Cache", openCache],
  ["Roofline", openRoofline],
];
// The others show only if the run offers them.
const ALWAYS = 3;

const views = OPENERS.map(([title, open], index) => {
  const name = title.toLowerCase();
  return {
    name,
    open,
    button: element(
      "button",
      { onclick: () => go({ view: name }), title: `${title} (${index + 1})`, hidden: index >= ALWAYS },
      title,
    ),
    panel: element("main", { id: name, "aria-label": title, hidden: true }),
    /** @type {ReturnType<Opener> | null} */
    opened: null,
  };
});

const command = element("h1", {});
const problem = element("div", { id: "problem", role: "alert", hidden: true });

/** @param {unknown} error */
function report(error) {
  problem.hidden = false;
  fill(problem, error instanceof Error ? error.message : String(error));
}

let updates = 0;

/** The one in the address if it is offered; else the comparison of two runs, or the overview of one. */
function wantedView() {
  const offered = views.filter(({ button }) => !button.hidden);
  const named = (/** @type {string | null} */ wanted) => offered.find(({ name }) => name === wanted);
  return named(get("view")) ?? named("compare") ?? views[0];
}

async function showRun() {
  const run = await askOnce("run");
  const pair = run.views.includes("compare") ? await askOnce("compare-runs") : null;
  const both = pair && `${pair.before.name} → ${pair.after.name}`;
  const note = pair && `Compare shows both; Overview, Profile and Trace show ${pair.after.name}`;
  fill(
    command,
    run.scope && element("mark", {}, `Only ${run.scope}`),
    pair && element("span", { id: "pair", title: note }, `${pair.before.name} → `, element("b", {}, pair.after.name)),
    run.command,
  );
  for (const { name, button } of views.slice(ALWAYS)) button.hidden = !run.views.includes(name);
  command.title = run.command;
  document.title = `${both ?? run.program} · hpcscope`;
}

const runShown = showRun();

async function update() {
  problem.hidden = true;
  document.body.ariaBusy = String(++updates > 0);
  try {
    // A view that every run has need not wait to hear which others this one offers.
    if (!views.slice(0, ALWAYS).some(({ name }) => name === get("view"))) await runShown;
    const view = wantedView();
    for (const other of views) {
      other.panel.hidden = other !== view;
      other.button.ariaCurrent = other === view ? "page" : null;
    }
    view.opened ??= view.open(view.panel).catch((error) => {
      view.opened = null;
      fill(view.panel, emptyState("This view could not be opened"));
      throw error;
    });
    await (await view.opened)();
  } finally {
    document.body.ariaBusy = String(--updates > 0);
  }
}

window.addEventListener("unhandledrejection", (event) => {
  report(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault();
});

window.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLElement && event.target.matches("input, select, textarea");
  const view = views[Number(event.key) - 1];
  if (view && !view.button.hidden && !isTyping && !event.ctrlKey && !event.metaKey && !event.altKey)
    go({ view: view.name });
});

const theme = element("button", { onclick: toggleTheme, "aria-label": "Light or dark", title: "Light or dark" }, "◐");
const tabs = element("nav", { "aria-label": "Views" }, ...views.map(({ button }) => button));
fill(
  document.body,
  element("header", {}, element("b", {}, "hpcscope"), tabs, command, theme),
  problem,
  ...views.map(({ panel }) => panel),
);

onChange(update);
onThemeChange(update);
update();
