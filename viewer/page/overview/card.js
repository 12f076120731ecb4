// The pieces that the overview's cards share.

import { element } from "../dom.js";

/** @param {string} title @param {import("../dom.js").Child[]} children */
export function card(title, ...children) {
  return element("section", { class: "card", "aria-label": title }, element("h2", {}, title), ...children);
}

/** @param {string} colour One of style.css's. */
export function swatch(colour) {
  return element("i", { class: "swatch", style: { background: `var(--${colour})` } });
}

/** @param {[number, string][]} parts Each is a share of the whole, and a colour. */
export function bar(parts) {
  const pieces = parts.map(([share, colour]) =>
    element("i", { style: { width: `${100 * share}%`, background: `var(--${colour})` } }),
  );
  return element("div", { class: "bar", "aria-hidden": "true" }, ...pieces);
}

/** @param {[string, import("../dom.js").Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const items = pairs.flatMap(([term, value]) => (value ? [element("dt", {}, term), element("dd", {}, value)] : []));
  return items.length ? element("dl", {}, ...items) : null;
}
