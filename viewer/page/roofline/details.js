// What bounds the selected loop, and its source.

import { linkTo } from "../address.js";
import { askOnce } from "../api.js";
import { element, fill } from "../dom.js";
import { coloured } from "../profile/source.js";

const LINES_AROUND = 6;
const MOST_LINES = 400;

/** @param {any} loop */
async function listing({ source, source_state: state, file, line, last_line: last }) {
  const text = source && line ? await askOnce("roofline-source", source) : null;
  if (!text?.lines) {
    const why = line ? `${file} was not found. If it has moved, tell pyprof where with -R OLD=NEW.` : null;
    return [element("p", { class: "dim" }, why ?? "Only code built with -g has lines to show.")];
  }
  const first = Math.max(1, line - LINES_AROUND);
  const end = Math.min(last + LINES_AROUND, first + MOST_LINES, text.lines.length);
  const rows = Array.from({ length: Math.max(0, end - first + 1) }, (_, offset) => {
    const number = first + offset;
    return element(
      "div",
      { class: number >= line && number <= last && "looping" },
      element("span", { class: "number dim" }, String(number)),
      element("code", { class: "text" }, ...coloured(text, number - 1)),
    );
  });
  return [
    state === "changed" && element("p", { class: "warning" }, "This file has changed since the run."),
    element("div", { class: "listing", role: "region", "aria-label": "Source", tabindex: 0 }, ...rows),
  ];
}

export function createDetails() {
  const pane = element("section", { class: "details", "aria-label": "Selected loop" });
  /** @type {unknown} */
  let wanted = null;
  return {
    element: pane,
    /** @param {any} loop */
    async show(loop) {
      if (loop === wanted) return;
      wanted = loop;
      const source = await listing(loop);
      if (loop !== wanted) return;
      const link = loop.context !== null && linkTo({ view: "profile", context: loop.context });
      fill(
        pane,
        element("h2", { title: loop.file }, loop.title),
        element(
          "p",
          { "aria-live": "polite" },
          loop.verdict,
          " ",
          link && element("a", { href: link }, "Show in the profile"),
        ),
        ...source,
      );
    },
  };
}
