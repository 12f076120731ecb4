// The call path of a context, which stands in where there is no source.

import { go } from "../address.js";
import { element, fill } from "../dom.js";
import { splitScope, whereOf } from "./labels.js";
import { callSite, NONE } from "./tree.js";

const MOST_CALLS = 200;

/** @param {HTMLElement} holder @param {import("./tree.js").Tree} tree @param {number} context */
export function fillCallPath(holder, tree, context) {
  const path = [];
  for (let at = callSite(tree, context); at !== NONE && path.length < MOST_CALLS; at = callSite(tree, at))
    path.push(at);
  const buttons = path.map((at) => {
    const name = tree.functions.name[tree.func[at]];
    const [scope, own] = splitScope(name);
    return element(
      "button",
      { onclick: () => go({ context: at, up: null, site: null }), title: name },
      element("span", { class: "dim" }, "←\u00a0"),
      element("span", { class: "scope" }, scope),
      element("span", { class: "own" }, own),
      element("span", { class: "where" }, whereOf(tree, at)),
    );
  });
  fill(holder, path.length > 0 && element("p", {}, "Called from"), ...buttons);
}
