// The database's tree of contexts. It is in depth-first order: a context's subtree runs up to its `end`.

import { ask } from "../api.js";

export const NONE = -1;
export const [FUNCTION, INLINED, LINE, LOOP] = [0, 1, 2, 3];

/**
 * @typedef {{name: string, unit: string, description: string, total: number}} Metric
 * @typedef {Record<"parent" | "end" | "kind" | "func" | "file" | "line" | "loop", Int32Array> & {
 *   size: number,
 *   functions: {name: string[], kind: string[], module: number[]},
 *   loops: {name: string, vectors: string}[],
 *   files: {path: string, state: string}[],
 *   modules: {path: string, problem: string | null}[],
 *   profiles: {rank: (number | null)[], thread: number[], process: number[], node: string[]},
 *   metrics: Metric[],
 *   ready: {name: string, meaning: string, is_share: boolean, definition: string}[],
 *   default_metric: number,
 *   default_values: import("./costs.js").Values,
 * }} Tree The columns may be narrower than 32 bits.
 */

/** @param {Int32Array} depth */
function shapeOf(depth) {
  const size = depth.length;
  const [parent, end] = [new Int32Array(size), new Int32Array(size).fill(size)];
  for (let context = 0; context < size; context++) {
    let above = context - 1;
    for (; above !== NONE && depth[above] >= depth[context]; above = parent[above]) end[above] = context;
    parent[context] = above;
  }
  return { parent, end };
}

/** @returns {Promise<Tree>} */
export async function loadTree() {
  const { contexts, ...tables } = await ask("profile-tree");
  const { depth, kind, function: func, file, line, loop } = contexts;
  const size = depth.length;
  const { parent, end } = shapeOf(depth);
  return { ...tables, size, parent, end, kind, func, file, line, loop };
}

/** A set of kinds, as bits. @param {number[]} kinds */
export function kindsOf(...kinds) {
  return kinds.reduce((bits, kind) => bits | (1 << kind), 0);
}

export const FRAMES = kindsOf(FUNCTION, INLINED);

/** The context itself if it is of these kinds, else its closest ancestor that is. @param {Tree} tree @param {number} context @param {number} kinds */
export function nearest({ parent, kind }, context, kinds) {
  let found = context;
  while (found !== NONE && !((kinds >> kind[found]) & 1)) found = parent[found];
  return found;
}

/** The line that called the function that holds a context. @param {Tree} tree @param {number} context */
export function callSite(tree, context) {
  return tree.parent[nearest(tree, context, FRAMES)];
}

/** @param {Tree} tree @param {number} kinds */
export function contextsOf({ size, kind }, kinds) {
  const found = [];
  for (let context = 0; context < size; context++) if ((kinds >> kind[context]) & 1) found.push(context);
  return found;
}
