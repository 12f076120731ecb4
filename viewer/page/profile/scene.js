// Turns the address into what the panes show.

import { adjust, get, getNumber, go } from "../address.js";
import { digits, percent, spell } from "../units.js";
import { Cost, loadValues } from "./costs.js";
import { FormulaError, parseFormulas, withDerived } from "./formulas.js";
import { nameOf } from "./labels.js";
import { bottomUp, flat, GROUPINGS, ownLines, pathTo, topDown } from "./rows.js";
import { NONE } from "./tree.js";

/**
 * @typedef {import("./tree.js").Tree} Tree
 * @typedef {import("./rows.js").Row} Row
 * @typedef {object} Column
 * @property {string} key As the address names it.
 * @property {string} name
 * @property {"inclusive" | "exclusive"} side
 * @property {string} description
 * @property {Cost | null} cost Null if it is derived.
 * @property {(row: Row) => number} of
 * @property {(amount: number) => string} spell
 * @typedef {Awaited<ReturnType<typeof buildScene>>} Scene
 * @typedef {{row: Row | null, context: number, isChosen: boolean}} Selected
 */

export const TABS = ["top-down", "bottom-up", "flat", "flame", "matrix"];
export const SEPARATOR = ";";
// A scene is kept for as long as these stay the same.
const SCENE_KEYS = ["tab", "by", "metric", "columns", "derive", "rank", "thread", "zoom", "sort", "find"];
const SIDES = /** @type {const} */ (["inclusive", "exclusive"]);

/** The first is the default. @param {string} key @param {string[]} choices */
export function oneOf(key, choices) {
  return choices.find((choice) => choice === get(key)) ?? choices[0];
}

/** @param {string} key */
export function listAt(key) {
  return (get(key) ?? "").split(SEPARATOR).filter(Boolean);
}

/** @returns {import("./costs.js").Choice} */
export function choiceInAddress() {
  return Object.fromEntries(["rank", "thread"].map((key) => [key, get(key)]).filter(([, text]) => text));
}

/** @param {Tree} tree @param {string | null} name */
export function metricNamed(tree, name) {
  return tree.metrics.findIndex((metric) => metric.name.toUpperCase() === name?.toUpperCase());
}

/** @param {Tree} tree @param {string} key */
function contextAt(tree, key) {
  const context = getNumber(key, NONE);
  return Number.isInteger(context) && context >= 0 && context < tree.size ? context : NONE;
}

/** Keeps what was made for the last few keys. @param {number} most */
function memory(most) {
  const kept = new Map();
  /** @template Made @param {unknown[]} parts @param {() => Made} make @returns {Made} */
  return (parts, make) => {
    const key = JSON.stringify(parts);
    const made = kept.get(key) ?? make();
    if (made instanceof Promise) made.catch(() => kept.delete(key));
    kept.delete(key);
    kept.set(key, made);
    if (kept.size > most) kept.delete(kept.keys().next().value);
    return made;
  };
}

const [scenes, views, values, costs] = [1, 8, 16, 8].map(memory);

/** @param {Tree} tree @param {string} definition @param {number} value */
export function spellDerived(tree, definition, value) {
  if (Number.isNaN(value)) return "–";
  if (tree.ready.some((one) => one.is_share && one.definition === definition))
    return value <= 1 ? percent(value) : `${(100 * value).toFixed(1)}%`;
  const size = Math.abs(value);
  if (size >= 1e7 || (size && size < 1e-4)) return value.toExponential(3);
  return size >= 1000 ? digits(value) : String(Number(value.toPrecision(4)));
}

/** @param {Cost[]} shown @param {import("./formulas.js").Formula[]} formulas @param {Map<string, Cost>} byName @returns {Column[]} */
function columnsOf(shown, formulas, byName) {
  /** In the units of formulas. @param {(cost: Cost) => number} amountOf @returns {(name: string) => number} */
  const measured = (amountOf) => (name) => {
    const cost = /** @type {Cost} */ (byName.get(name));
    return amountOf(cost) / (cost.metric.unit === "nanoseconds" ? 1e9 : 1);
  };
  const totals = withDerived(
    formulas,
    measured((cost) => cost.total),
  );
  return [
    ...shown.flatMap((cost) =>
      SIDES.map((side) => ({
        key: `${cost.metric.name}.${side}`,
        name: cost.metric.name,
        side,
        description: cost.metric.description,
        cost,
        of: (/** @type {Row} */ row) => cost[side](row),
        spell: (/** @type {number} */ amount) => spell(amount, cost.metric.unit, cost.total),
      })),
    ),
    ...formulas.flatMap(({ name, text }) =>
      SIDES.map((side) => ({
        key: `${name}.${side}`,
        name,
        side,
        description: text,
        cost: null,
        of: (/** @type {Row} */ row) =>
          withDerived(
            formulas,
            measured((cost) => cost[side](row)),
            totals,
          )(name),
        spell: (/** @type {number} */ value) => spellDerived(shown[0].tree, text, value),
      })),
    ),
  ];
}

/** By the names of functions, loops and files, in any case. @param {Tree} tree @param {string} text */
function searchFor(tree, text) {
  /** @param {string} name */
  const has = (name) => name.toLowerCase().includes(text.toLowerCase());
  const functions = tree.functions.name.map(has);
  const loops = tree.loops.map(({ name }) => has(name));
  const files = tree.files.map(({ path }) => has(path.slice(path.lastIndexOf("/") + 1)));
  /** @param {number} at */
  const isHit = (at) =>
    (tree.loop[at] === NONE ? functions[tree.func[at]] : loops[tree.loop[at]]) || files[tree.file[at]];
  /** @param {Row} row */
  const matches = (row) =>
    row.is === "file" || row.is === "module" ? has(nameOf(tree, row)) : Boolean(isHit(row.places[0]));
  return { text, functions, isHit, matches };
}

/** @param {Tree} tree */
async function buildScene(tree) {
  const tab = oneOf("tab", TABS);
  const by = oneOf("by", GROUPINGS);
  const isTopDown = tab !== "flat" && tab !== "bottom-up";
  const whole = views([], () => topDown(tree));
  const view = isTopDown
    ? whole
    : tab === "flat"
      ? views([by], () => flat(tree, by))
      : views([tab], () => bottomUp(tree));
  const zoomed = contextAt(tree, "zoom");
  const zoom = zoomed === NONE ? null : whole.find(zoomed, 0);
  const choice = choiceInAddress();
  const [sort, text] = [get("sort") ?? "", get("find")];

  const notes = [];
  const named = metricNamed(tree, get("metric"));
  const first = named === NONE ? tree.default_metric : named;
  if (named === NONE && get("metric")) notes.push(`This run has no metric ${get("metric")}.`);
  const others = listAt("columns").map((name) => metricNamed(tree, name));
  const shown = [...new Set([first, ...others.filter((index) => index !== NONE)])];
  /** @type {import("./formulas.js").Formula[]} */
  let formulas = [];
  try {
    formulas = parseFormulas(
      listAt("derive"),
      tree.metrics.map(({ name }) => name),
    );
  } catch (error) {
    if (!(error instanceof FormulaError)) throw error;
    notes.push(`The derived metrics are left out: ${error.message}.`);
  }
  const operands = formulas.flatMap(({ metrics }) => metrics.map((name) => metricNamed(tree, name)));
  const loaded = await Promise.all(
    [...new Set([...shown, ...operands])].map(async (index) => {
      const found = await values([index, choice], () => loadValues(tree, index, choice));
      return costs([index, choice, zoomed], () => new Cost(tree, index, found, zoom));
    }),
  );
  const measured = loaded.slice(0, shown.length);
  const columns = columnsOf(measured, formulas, new Map(loaded.map((cost) => [cost.metric.name, cost])));
  const order = columns.find(({ key }) => key === sort.replace(/^-/, "")) ?? columns[isTopDown ? 0 : 1];

  /** @param {Row} row */
  const hasCost = (row) => measured.some((cost) => cost.inclusive(row) > 0);
  return {
    ...{ tree, tab, by, isTopDown, view, zoom, choice, notes, columns, order, hasCost },
    main: measured[0],
    byName: sort.replace(/^-/, "") === "name",
    isReversed: sort.startsWith("-"),
    search: text ? searchFor(tree, text) : null,
    /** The rows with cost under a row; for null, the outermost. @param {Row | null} row */
    below: (row) => (!row && zoom && isTopDown ? [zoom] : view.below(row)).filter(hasCost),
  };
}

/** @param {Tree} tree @returns {Promise<Scene>} */
export function sceneOf(tree) {
  return scenes(SCENE_KEYS.map(get), () => buildScene(tree));
}

/** @param {Row[]} rows @param {(row: Row) => number} weigh */
function heaviest(rows, weigh) {
  /** @type {Row | null} */
  let best = null;
  let most = 0;
  for (const row of rows) {
    const weight = weigh(row);
    if (weight > most) [best, most] = [row, weight];
  }
  return best;
}

/**
 * Follows the heaviest callee for as long as it costs more than its caller's own code, or the heaviest caller.
 * @param {Scene} scene @param {Row | null} start
 */
export function hotEnd({ main, below, isTopDown }, start) {
  let row = start;
  for (;;) {
    const next = heaviest(below(row), (one) => (row || isTopDown ? main.inclusive(one) : main.exclusive(one)));
    if (!next || (row && isTopDown && main.inclusive(next) < main.exclusive(row))) return row;
    row = next;
  }
}

/** In GPU code, the hot path goes on to a line, which the source then marks. @param {Scene} scene @param {Row} end */
export function selectHot(scene, end) {
  const { tree, main, isTopDown } = scene;
  const isOnGpu = isTopDown && tree.functions.kind[tree.func[end.places[0]]] === "gpu code";
  const line = isOnGpu && heaviest(ownLines(tree, end), (row) => main.inclusive(row));
  select(scene, line || end);
}

/** What happens inside MPI or a GPU's driver is rarely the user's to change. @param {Tree} tree @param {Row} row */
export function isLibraryCall(tree, row) {
  const func = tree.func[row.places[0]];
  return tree.functions.module[func] !== NONE && ["mpi call", "gpu call"].includes(tree.functions.kind[func]);
}

/** The row that the address names, or else the hottest. @param {Scene} scene @returns {Selected} */
export function selectedIn(scene) {
  const { tree, view, zoom, main, isTopDown } = scene;
  const context = contextAt(tree, "context");
  const found = context === NONE ? null : view.find(context, getNumber("up", 0));
  const isInside = !zoom || !isTopDown || pathTo(found).includes(zoom);
  if (found && isInside) return { row: found, context, isChosen: true };
  const path = pathTo(isTopDown ? hotEnd(scene, null) : heaviest(scene.below(null), (row) => main.exclusive(row)));
  const last = path.at(-1) ?? null;
  const hasSource = last && tree.files[tree.file[last.places[0]]]?.state === "copied";
  const row = (!hasSource && path.slice(isTopDown ? zoom?.depth : 0).find((one) => isLibraryCall(tree, one))) || last;
  return { row, context: row ? main.heaviestMember(row) : NONE, isChosen: false };
}

/** @param {Scene} scene @param {Row} row */
export function select(scene, row) {
  const up = row.is === "caller" ? row.depth : row.is === "file" || row.is === "module" ? 1 : null;
  adjust({ context: scene.main.heaviestMember(row), up, site: null });
}

/** @param {Row | null} row Of the top-down view; null for all. */
export function zoomTo(row) {
  go({ zoom: row ? row.members[0] : null });
}
