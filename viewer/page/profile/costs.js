// A metric's values, from the server or from the HTML file, and their sums over rows.

import { ask, askOnce, isStandalone, Refusal } from "../api.js";
import { digits } from "../units.js";

/**
 * @typedef {import("./tree.js").Tree} Tree
 * @typedef {import("./rows.js").Row} Row
 * @typedef {{step: Int32Array, value: Float64Array}} Values Each step leads from the last value's context to the next.
 * @typedef {{rank?: string, thread?: string}} Choice Lists such as "0,4-7".
 */

// How a context counts for a row.
const [INCLUSIVE, EXCLUSIVE, LEVELS] = [1, 2, 3];
// The server takes addresses of 64 KiB.
const STEPS_AT_ONCE = 5000;

/** Gives the total. @param {Values} found @param {Uint8Array | null} within @param {Float64Array} own */
function spread({ step, value }, within, own) {
  let total = 0;
  for (let row = 0, context = 0; row < value.length; row++) {
    context += step[row];
    total += value[row];
    if (!within || within[context]) own[context] += value[row];
  }
  return total;
}

/** @param {Float64Array} own @param {Float64Array} running */
function accumulate(own, running) {
  for (let context = 0; context < own.length; context++) running[context + 1] = running[context] + own[context];
}

export class Cost {
  /**
   * @param {Tree} tree @param {number} index Of the metric. @param {Values} found
   * @param {Row | null} zoom Only what lies within it counts, but shares stay those of the whole.
   */
  constructor(tree, index, found, zoom) {
    this.tree = tree;
    this.index = index;
    this.metric = tree.metrics[index];
    const [own, running] = [new Float64Array(tree.size), new Float64Array(tree.size + 1)];
    this.total = spread(found, zoom && levelsOf(tree, zoom), own);
    accumulate(own, running);
    this.value = own;
    this.running = running;
  }

  /** @param {number} context */
  under(context) {
    return this.running[this.tree.end[context]] - this.running[context];
  }

  /** Under recursion a call path passes a row several times. It counts once. @param {Row} row */
  inclusive({ members }) {
    let sum = 0;
    let covered = 0;
    for (const member of members) {
      if (member < covered) continue;
      covered = this.tree.end[member];
      sum += this.running[covered] - this.running[member];
    }
    return sum;
  }

  /** @param {Row} row */
  exclusive({ members, owners }) {
    const [{ end, kind }, value] = [this.tree, this.value];
    let sum = 0;
    for (const member of members) {
      sum += value[member];
      for (let at = member + 1; at < end[member]; ) {
        if ((owners >> kind[at]) & 1) at = end[at];
        else sum += value[at++];
      }
    }
    return sum;
  }

  /** @param {Row} row */
  heaviestMember({ members }) {
    return members.reduce((best, member) => (this.under(member) > this.under(best) ? member : best));
  }

  /** @param {number} amount */
  share(amount) {
    return this.total ? amount / this.total : 0;
  }
}

/** For each context, how it counts for a row. @param {Tree} tree @param {Row} row */
function levelsOf({ size, end, kind }, { members, owners }) {
  const levels = new Uint8Array(size);
  for (const member of members) {
    if (!levels[member]) levels.fill(INCLUSIVE, member, end[member]);
    levels[member] = EXCLUSIVE;
    for (let at = member + 1; at < end[member]; at = (owners >> kind[at]) & 1 ? end[at] : at + 1)
      if (!((owners >> kind[at]) & 1)) levels[at] = EXCLUSIVE;
  }
  return levels;
}

/** Whether each profile is among the chosen. @param {Tree} tree @param {Choice} choice */
export function chosenProfiles({ profiles }, choice) {
  let chosen = profiles.thread.map(() => true);
  for (const noun of /** @type {const} */ (["rank", "thread"])) {
    const text = choice[noun];
    if (!text) continue;
    const spans = text.split(",").map((part) => {
      const [, first, last = first] = /^ *([0-9]{1,18})(?:-([0-9]{1,18}))? *$/.exec(part) ?? [];
      if (!(Number(first) <= Number(last)))
        throw new Refusal(`“${text}” is not a number, a list or a range such as 0,4-7.`);
      return [Number(first), Number(last)];
    });
    chosen = profiles[noun].map(
      (number, index) =>
        chosen[index] && number !== null && spans.some(([first, last]) => first <= number && number <= last),
    );
    if (!chosen.includes(true)) throw new Refusal(`There is no ${noun} ${text}.`);
  }
  return chosen;
}

/** Visits the values of single threads that the HTML file holds. @param {number} metric @param {(profile: number, context: number, value: number) => void} visit */
async function eachStored(metric, visit) {
  const stored = await askOnce("profile-threads");
  if (!stored.kept[metric])
    throw new Refusal(
      `This file holds only the sum over all ranks and threads for this metric, since it keeps at most ${digits(stored.most)} of their values. Run pyviewer on the run itself to see them.`,
    );
  for (let row = 0; row < stored.value.length; row++)
    if (stored.metric[row] === metric) visit(stored.profile[row], stored.context[row], stored.value[row]);
}

/** @param {Tree} tree @param {number} metric @param {Choice} choice @returns {Promise<Values>} */
export async function loadValues(tree, metric, choice) {
  const chosen = chosenProfiles(tree, choice);
  if (!chosen.includes(false))
    return metric === tree.default_metric ? tree.default_values : ask("profile-values", { metric });
  if (!isStandalone) return ask("profile-values", { metric, ...choice });
  /** @type {number[][]} */
  const [contexts, values] = [[], []];
  await eachStored(metric, (profile, context, value) => {
    if (!chosen[profile]) return;
    contexts.push(context);
    values.push(value);
  });
  return {
    step: Int32Array.from(contexts, (context, row) => context - (contexts[row - 1] ?? 0)),
    value: Float64Array.from(values),
  };
}

/** @param {Uint8Array} levels */
function changesIn(levels) {
  const changes = [];
  for (let at = 0, last = 0; at < levels.length; last = levels[at++]) if (levels[at] !== last) changes.push(at);
  return changes;
}

/** Each profile's cost in a row. @param {Tree} tree @param {number} metric @param {Row} row @param {Row | null} zoom */
export async function loadAcross(tree, metric, row, zoom) {
  const levels = levelsOf(tree, row);
  const within = zoom && levelsOf(tree, zoom);
  if (within) for (let context = 0; context < tree.size; context++) if (!within[context]) levels[context] = 0;
  const [inclusive, exclusive] = [0, 1].map(() => new Float64Array(tree.profiles.thread.length));
  if (isStandalone) {
    await eachStored(metric, (profile, context, value) => {
      if (levels[context] >= INCLUSIVE) inclusive[profile] += value;
      if (levels[context] === EXCLUSIVE) exclusive[profile] += value;
    });
    return { inclusive, exclusive };
  }

  const changes = changesIn(levels);
  for (let first = 0; first < changes.length; first += STEPS_AT_ONCE) {
    const starts = changes.slice(first, first + STEPS_AT_ONCE);
    const stop = changes[first + STEPS_AT_ONCE] ?? tree.size;
    const steps = [...starts, stop].map(
      (at, index) => (at - (starts[index - 1] ?? 0)) * LEVELS + (at < stop ? levels[at] : 0),
    );
    const part = await ask("profile-across", { metric, steps: steps.join(".") });
    for (let profile = 0; profile < inclusive.length; profile++) {
      inclusive[profile] += part.inclusive[profile];
      exclusive[profile] += part.exclusive[profile];
    }
  }
  return { inclusive, exclusive };
}
