// Groups contexts into the rows of the top-down, bottom-up and flat views, as analysis/database/views.py defines them.
// Rows are made when they are first wanted, and serve every metric.

import { callSite, contextsOf, FRAMES, FUNCTION, INLINED, kindsOf, LINE, LOOP, NONE, nearest } from "./tree.js";

/**
 * @typedef {import("./tree.js").Tree} Tree
 * @typedef {object} Row
 * @property {string} is One of GROUPINGS, or "caller".
 * @property {number} key Tells it from its siblings.
 * @property {number[]} members Its contexts, in ascending order.
 * @property {number[]} places The same, but for a caller: the line that each member's chain of calls has reached.
 * @property {number} owners A member's exclusive cost reaches down to the next contexts of these kinds.
 * @property {Row | null} parent
 * @property {number} depth
 * @property {Row[] | null} children
 *
 * @typedef {object} View
 * @property {(row: Row | null) => Row[]} below The rows under a row; for null, the outermost.
 * @property {(context: number, up: number) => Row | null} find The row that holds a context, or that of a caller.
 */

export const GROUPINGS = ["function", "loop", "line", "file", "module"];

const NODES = kindsOf(FUNCTION, INLINED, LOOP);
const EVERY_KIND = kindsOf(FUNCTION, INLINED, LINE, LOOP);

/**
 * @param {Row | null} parent @param {string} is @param {number} owners @param {number[]} members
 * @param {(place: number) => number} keyOf @param {number[]} places
 */
function group(parent, is, owners, members, keyOf, places = members) {
  /** @type {Map<number, Row>} */
  const rows = new Map();
  const depth = parent ? parent.depth + 1 : 0;
  for (let index = 0; index < members.length; index++) {
    const key = keyOf(places[index]);
    const row = rows.get(key);
    if (row) {
      row.members.push(members[index]);
      if (places !== members) row.places.push(places[index]);
    } else {
      const first = [members[index]];
      const reached = places === members ? first : [places[index]];
      rows.set(key, { is, key, members: first, places: reached, owners, parent, depth, children: null });
    }
  }
  return [...rows.values()];
}

/** @param {(row: Row | null) => Row[]} make @param {(context: number, up: number) => number[]} keysTo @returns {View} */
function view(make, keysTo) {
  /** @type {{children: Row[] | null}} */
  const top = { children: null };
  /** @param {Row | null} row */
  const below = (row) => {
    const holder = row ?? top;
    holder.children ??= make(row);
    return holder.children;
  };
  return {
    below,
    find(context, up) {
      /** @type {Row | null} */
      let row = null;
      for (const key of keysTo(context, up)) {
        /** @type {Row | undefined} */
        const next = below(row).find((child) => child.key === key);
        if (!next) break;
        row = next;
      }
      return row;
    },
  };
}

/** Numbers each line of each function. @param {Tree} tree */
function lineKeys({ func, file, line, functions }) {
  /** @type {Map<number, number>} */
  const numbers = new Map();
  /** @param {number} context */
  return (context) => {
    const place = (file[context] + 1) * 2 ** 32 + line[context];
    if (!numbers.has(place)) numbers.set(place, numbers.size);
    return (numbers.get(place) ?? 0) * functions.name.length + func[context];
  };
}

/** Functions and loops. Calls of a function from several lines of one caller are one row. @param {Tree} tree */
export function topDown(tree) {
  const { parent, end, kind, func, loop } = tree;
  /** @param {number} context */
  const keyOf = (context) => (loop[context] === NONE ? func[context] : -1 - loop[context]);
  return view(
    (row) => {
      const inner = [];
      for (const member of row?.members ?? [NONE]) {
        const stop = member === NONE ? tree.size : end[member];
        for (let at = member + 1; at < stop; at = kind[at] === LINE ? at + 1 : end[at])
          if (kind[at] !== LINE) inner.push(at);
      }
      const rows = group(row, "function", NODES, inner, keyOf);
      for (const made of rows) if (made.key < 0) made.is = "loop";
      return rows;
    },
    (context) => {
      const keys = [];
      for (let at = context; at !== NONE; at = parent[at]) if (kind[at] !== LINE) keys.push(keyOf(at));
      return keys.reverse();
    },
  );
}

/** Functions, and under each the lines that called it. A chain stops where it comes back to its function. @param {Tree} tree */
export function bottomUp(tree) {
  const { func } = tree;
  const keyOf = lineKeys(tree);
  return view(
    (row) => {
      if (!row) return group(null, "function", FRAMES, contextsOf(tree, FRAMES), (frame) => func[frame]);
      if (row.is === "caller" && func[row.places[0]] === func[row.members[0]]) return [];
      const sites = row.places.map((place) => callSite(tree, place));
      const calls = row.members.filter((_, index) => sites[index] !== NONE);
      const places = sites.filter((site) => site !== NONE);
      return group(row, "caller", FRAMES, calls, keyOf, places);
    },
    (context, up) => {
      const keys = [func[context]];
      for (let at = callSite(tree, context); at !== NONE && keys.length <= up; at = callSite(tree, at))
        keys.push(keyOf(at));
      return keys;
    },
  );
}

/** Files and modules hold their functions. @param {Tree} tree @param {string} by One of GROUPINGS. */
export function flat(tree, by) {
  const { func, file, loop, functions } = tree;
  /** @type {Record<string, [kinds: number, owners: number, keyOf: (context: number) => number]>} */
  const rules = {
    function: [FRAMES, FRAMES, (frame) => func[frame]],
    loop: [kindsOf(LOOP), kindsOf(LOOP, FUNCTION), (context) => loop[context]],
    line: [kindsOf(LINE), EVERY_KIND, lineKeys(tree)],
    file: [FRAMES, FRAMES, (frame) => file[frame]],
    module: [FRAMES, FRAMES, (frame) => functions.module[func[frame]]],
  };
  const [kinds, owners, keyOf] = rules[by];
  return view(
    (row) => {
      if (!row) return group(null, by, owners, contextsOf(tree, kinds), keyOf);
      return row.is === "file" || row.is === "module"
        ? group(row, "function", FRAMES, row.members, rules.function[2])
        : [];
    },
    (context, up) => {
      const member = by === "line" && tree.kind[context] !== LINE ? NONE : nearest(tree, context, kinds);
      return member === NONE ? [] : up ? [keyOf(member)] : [keyOf(member), func[member]];
    },
  );
}

/** The lines right under a row that call nothing. @param {Tree} tree @param {Row} row */
export function ownLines(tree, { members }) {
  const { end, kind, line } = tree;
  const lines = [];
  for (const member of members)
    for (let at = member + 1; at < end[member]; at = end[at])
      if (kind[at] === LINE && end[at] === at + 1 && line[at] > 0) lines.push(at);
  return group(null, "line", EVERY_KIND, lines, lineKeys(tree));
}

/** The lines or the loops of one file, whichever functions share them. @param {Tree} tree @param {number} wanted */
export function rowsOfFile({ size, kind, file, line, loop }, wanted) {
  /** @type {number[][]} */
  const [lines, loops] = [[], []];
  for (let context = 0; context < size; context++) {
    if (file[context] !== wanted || line[context] <= 0) continue;
    if (kind[context] === LINE) lines.push(context);
    if (kind[context] === LOOP) loops.push(context);
  }
  return {
    lines: group(null, "line", EVERY_KIND, lines, (context) => line[context]),
    loops: group(null, "loop", kindsOf(LOOP, FUNCTION), loops, (context) => loop[context]),
  };
}

/** From the outermost row to this one. @param {Row | null} row */
export function pathTo(row) {
  const path = [];
  for (let at = row; at; at = at.parent) path.push(at);
  return path.reverse();
}
