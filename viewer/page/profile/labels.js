// What rows are called, and how they are marked.

import { element } from "../dom.js";
import { INLINED, NONE } from "./tree.js";

/** @typedef {import("./tree.js").Tree} Tree @typedef {import("./rows.js").Row} Row */

/** By the kind of a function. @type {Record<string, [badge: string, family: string]>} */
const MARKS = {
  "mpi call": ["MPI", "mpi"],
  "gpu call": ["GPU call", "gpu"],
  "gpu kernel": ["kernel", "gpu"],
  "gpu code": ["GPU", "gpu"],
  python: ["Python", "compute"],
  region: ["region", "compute"],
  placeholder: ["", "idle"],
};

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {Tree} tree @param {number} context */
export function moduleOf(tree, context) {
  return tree.modules[tree.functions.module[tree.func[context]]] ?? { path: "", problem: null };
}

/** @param {Tree} tree @param {number} context */
export function whereOf(tree, context) {
  if (tree.file[context] === NONE) return baseName(moduleOf(tree, context).path);
  return baseName(tree.files[tree.file[context]].path) + (tree.line[context] ? `:${tree.line[context]}` : "");
}

/** @param {Tree} tree @param {Row} row */
export function nameOf(tree, { is, places: [context] }) {
  if (is === "loop") return tree.loops[tree.loop[context]].name;
  if (is === "file") return baseName(tree.files[tree.file[context]]?.path ?? "<no file>");
  if (is === "module") return baseName(moduleOf(tree, context).path || "<no module>");
  return tree.functions.name[tree.func[context]];
}

/** The family gives the colour. @param {Tree} tree @param {Row} row */
export function labelOf(tree, row) {
  const [context] = row.places;
  const name = nameOf(tree, row);
  if (row.is === "file" || row.is === "module") {
    const path = row.is === "file" ? tree.files[tree.file[context]]?.path : moduleOf(tree, context).path;
    return { name, where: path?.slice(0, -name.length) ?? "", badges: [], family: "compute" };
  }
  const [badge, family] = MARKS[tree.functions.kind[tree.func[context]]] ?? ["", "compute"];
  if (row.is === "loop") {
    const { vectors } = tree.loops[tree.loop[context]];
    return { name, where: tree.functions.name[tree.func[context]], badges: [[vectors, "loop"]], family: "loop" };
  }
  const isInlined = row.places.every((place) => tree.kind[place] === INLINED);
  const badges = [
    [badge, family],
    [isInlined ? "inlined" : "", "inlined"],
  ].filter(([text]) => text);
  return { name, where: whereOf(tree, context), badges, family: isInlined && !badge ? "inlined" : family };
}

/** The namespaces and classes, which give way first where room is short, and the rest. @param {string} name */
export function splitScope(name) {
  let cut = 0;
  for (let at = 0, depth = 0; at < name.length && !(at === cut && name.startsWith("operator", at)); at++) {
    if ("<({".includes(name[at])) depth++;
    else if (">)}".includes(name[at])) depth--;
    else if (depth === 0 && name[at] === ":" && name[at - 1] === ":") cut = at + 1;
  }
  return [name.slice(0, cut), name.slice(cut)];
}

/** @param {string[][]} badges */
export function badgeElements(badges) {
  return badges.map(([text, family]) => element("span", { class: `badge ${family}` }, text));
}
