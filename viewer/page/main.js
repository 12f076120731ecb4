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

async function update() {
  const view = views.find(({ name }) => name === get("view")) ?? views[0];
  for (const other of views) {
    other.panel.hidden = other !== view;
    other.button.ariaCurrent = other === view ? "page" : null;
  }
  problem.hidden = true;
  document.body.ariaBusy = String(++updates > 0);
  try {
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
askOnce("run").then((run) => {
  fill(command, run.scope && element("mark", {}, `Only ${run.scope}`), run.command);
  for (const { name, button } of views.slice(ALWAYS)) button.hidden = !run.views.includes(name);
  command.title = run.command;
  document.title = `${run.program} · hpcscope`;
});
