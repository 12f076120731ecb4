// The dialog that chooses the metric, adds columns and defines derived metrics.

import { get, go, onChange } from "../address.js";
import { element, fill } from "../dom.js";
import { spell } from "../units.js";
import { FormulaError, parseFormulas, withDerived } from "./formulas.js";
import { listAt, metricNamed, SEPARATOR, spellDerived } from "./scene.js";
import { NONE } from "./tree.js";

/** @param {string} key @param {string[]} items */
function setList(key, items) {
  go({ [key]: items.join(SEPARATOR) || null });
}

/** @param {import("./tree.js").Tree} tree */
export function createChooser(tree) {
  const names = tree.metrics.map(({ name }) => name);
  const rows = tree.metrics.map(({ name, unit, description, total }, index) => {
    const onchange = () => go({ metric: name, sort: null });
    const main = element("input", { type: "radio", name: "metric", id: `metric-${index}`, onchange });
    const extra = element("input", { type: "checkbox", "aria-label": `Also show ${name}` });
    extra.addEventListener("change", () => {
      const others = listAt("columns").filter((other) => metricNamed(tree, other) !== index);
      setList("columns", extra.checked ? [...others, name] : others);
    });
    const row = element(
      "tr",
      { class: !total && "dim" },
      element("td", {}, element("label", {}, main, element("b", {}, name))),
      element("td", { class: "number" }, spell(total, unit)),
      element("td", {}, element("label", { for: main.id }, description)),
      element("td", { class: "extra" }, extra),
    );
    return { main, extra, row };
  });

  /** @param {string} name */
  function totalOf(name) {
    const { total, unit } = tree.metrics[names.indexOf(name)];
    return unit === "nanoseconds" ? total / 1e9 : total;
  }

  const readyRows = tree.ready.map(({ name, meaning, definition }, index) => {
    const extra = element("input", { type: "checkbox", id: `ready-${index}`, "aria-label": `Also show ${name}` });
    extra.addEventListener("change", () => {
      const definitions = listAt("derive");
      if (!extra.checked) remove(definitions.indexOf(definition), extra);
      else if (faultOf([...definitions, definition])) fill(problem, `${name} cannot join the definitions below.`);
      else setList("derive", [...definitions, definition]);
      extra.checked = listAt("derive").includes(definition);
    });
    const total = withDerived(parseFormulas([definition], names), totalOf)(name);
    const row = element(
      "tr",
      { class: "ready", title: definition },
      element("td", {}, element("label", { for: extra.id }, element("b", {}, name))),
      element("td", { class: "number" }, spellDerived(tree, definition, total)),
      element("td", {}, element("label", { for: extra.id }, meaning)),
      element("td", { class: "extra" }, extra),
    );
    return { definition, extra, row };
  });

  /** The definitions of the ready metrics that a text uses, unless their names are taken. @param {string} text */
  function readyFor(text) {
    const taken = [...listAt("derive"), text].map((one) => one.split("=")[0].trim().toLowerCase());
    const words = text.toLowerCase().split(/[^\w:.]+/);
    return tree.ready.filter(({ name }) => words.includes(name) && !taken.includes(name)).map((one) => one.definition);
  }

  const example =
    names.length > 1 ? `ratio = ${names[1]} / ${names[0]}` : `percent = 100 * ${names[0]} / total(${names[0]})`;
  const input = element("input", {
    placeholder: example,
    "aria-label": "Definition",
    spellcheck: "false",
    oninput: () => fill(problem),
  });
  const problem = element("p", { class: "wrong", role: "alert" });
  const defined = element("ul", {});

  /** @param {string[]} definitions */
  function faultOf(definitions) {
    try {
      parseFormulas(definitions, names);
      fill(problem);
      return null;
    } catch (error) {
      if (!(error instanceof FormulaError)) throw error;
      return error;
    }
  }

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const bare = tree.ready.find(({ name }) => name === input.value.trim().toLowerCase());
    const definitions = [...listAt("derive"), ...readyFor(input.value), bare?.definition ?? input.value];
    const error = faultOf(definitions);
    input.focus();
    if (error) {
      fill(problem, error.message.replace(/^a/, "A"));
      return input.setSelectionRange(error.at, error.at + 1);
    }
    input.value = "";
    setList("derive", definitions);
  }

  /** @param {number} index @param {HTMLElement} [focused] */
  function remove(index, focused = input) {
    const left = listAt("derive").filter((_, other) => other !== index);
    if (faultOf(left) && !faultOf(listAt("derive"))) return fill(problem, "A later definition uses this one.");
    focused.focus();
    setList("derive", left);
  }

  const titles = ["Metric", "Total", "Meaning", "Extra column"].map((title) =>
    element("th", { class: title === "Total" && "number" }, title),
  );
  const dialog = element(
    "dialog",
    { "aria-label": "Metrics", onmousedown: (/** @type {Event} */ event) => event.target === dialog && dialog.close() },
    element(
      "div",
      { class: "bar" },
      element("b", { class: "path" }, "Metrics"),
      element("button", { onclick: () => dialog.close() }, "Done"),
    ),
    element(
      "div",
      { class: "metrics" },
      element(
        "table",
        {},
        element("thead", {}, element("tr", {}, ...titles)),
        element("tbody", {}, ...[...rows, ...readyRows].map(({ row }) => row)),
      ),
    ),
    element(
      "form",
      { onsubmit },
      element("b", {}, "Derived metrics"),
      defined,
      element("div", {}, input, element("button", {}, "Add")),
      problem,
      element(
        "p",
        { class: "dim" },
        "NAME = an expression of metrics, numbers, + - * / ( ), min(a, b), max(a, b) and total(a). Times count in seconds.",
      ),
    ),
  );

  const main = () =>
    metricNamed(tree, get("metric")) === NONE ? tree.default_metric : metricNamed(tree, get("metric"));
  const button = element("button", { class: "metric", "aria-haspopup": "dialog", onclick: open });

  // Left open in a hidden view, it would block the page.
  onChange(() => get("view") === "profile" || dialog.close());

  function open() {
    if (!dialog.open) dialog.showModal();
    rows[main()].main.focus();
  }

  return {
    button,
    dialog,
    open,
    show() {
      const extras = listAt("columns").map((name) => metricNamed(tree, name));
      rows.forEach((row, index) => {
        row.main.checked = row.extra.disabled = index === main();
        row.extra.checked = extras.includes(index);
      });
      for (const { definition, extra } of readyRows) extra.checked = listAt("derive").includes(definition);
      const { name, description } = tree.metrics[main()];
      fill(button, name);
      button.title = `${description}\nChoose metrics (m)`;
      const items = listAt("derive").map((text, index) =>
        element(
          "li",
          {},
          element("code", {}, text),
          element("button", { type: "button", onclick: () => remove(index) }, "Remove"),
        ),
      );
      fill(defined, ...items);
    },
  };
}
