// Parses the definitions of derived metrics, exactly as analysis/database/formulas.py does.

const MOST_DEFINITIONS = 16;
const LONGEST_DEFINITION = 400;
const DEEPEST = 32;

const HEAD = / *([A-Za-z_][A-Za-z0-9_]{0,31}) *=/y;
const NUMBER = /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/y;
const CALL = /(min|max|total) *\(/y;
const WORD = /[A-Za-z_][A-Za-z0-9_:.]*(-[A-Za-z][A-Za-z0-9_:.]*)*/y;
const INSIDE_NAME = /[A-Za-z0-9_:.]/;

/** @type {Record<string, (left: number, right: number) => number>} */
const OPERATIONS = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  min: Math.min,
  max: Math.max,
};

/**
 * @typedef {(name: string) => number} Values NaN stands for no value.
 * @typedef {(values: Values, totals: Values) => number} Evaluate From a row's values and the totals.
 * @typedef {{name: string, text: string, metrics: string[], evaluate: Evaluate}} Formula
 */

export class FormulaError extends Error {
  /** @param {string} message @param {number} at */
  constructor(message, at) {
    super(message);
    this.at = at;
  }
}

/** Each may use those before it. @param {string[]} definitions @param {string[]} metrics */
export function parseFormulas(definitions, metrics) {
  if (definitions.length > MOST_DEFINITIONS)
    throw new FormulaError(`at most ${MOST_DEFINITIONS} metrics can be derived`, 0);
  const known = new Map(metrics.map((name) => [name, [name]]));
  return definitions.map((definition) => {
    if (definition.length > LONGEST_DEFINITION)
      throw new FormulaError(`a definition may have at most ${LONGEST_DEFINITION} characters`, LONGEST_DEFINITION);
    const formula = parse(definition, known);
    known.set(formula.name, formula.metrics);
    return formula;
  });
}

/** Extends the measured values by the derived. @param {Formula[]} formulas @param {Values} measured @param {Values} [totals] */
export function withDerived(formulas, measured, totals) {
  /** @type {Map<string, number>} */
  const found = new Map();
  /** @type {Values} */
  const values = (name) => {
    let value = found.get(name);
    value ??= formulas.find((one) => one.name === name)?.evaluate(values, totals ?? values) ?? measured(name);
    found.set(name, value);
    return value;
  };
  return values;
}

/** Adding 0 turns -0 into 0. @param {number} number */
function finite(number) {
  return Number.isFinite(number) ? number + 0 : Number.NaN;
}

/** @param {string} symbol @param {Evaluate} left @param {Evaluate} right @returns {Evaluate} */
function operation(symbol, left, right) {
  return (values, totals) => finite(OPERATIONS[symbol](left(values, totals), right(values, totals)));
}

/** @param {string} text @param {Map<string, string[]>} known @returns {Formula} */
function parse(text, known) {
  let at = 0;
  /** @type {Set<string>} */
  const metrics = new Set();

  /** @param {string} problem */
  const error = (problem, place = at) => new FormulaError(`at character ${place + 1}: ${problem}`, place);

  function next() {
    while (text[at] === " ") at++;
    return text.charAt(at);
  }

  /** @param {string} symbols */
  function take(symbols) {
    return next() && symbols.includes(text[at]) ? text[at++] : "";
  }

  /** @param {RegExp} pattern */
  function match(pattern) {
    pattern.lastIndex = at;
    const found = pattern.exec(text);
    at += found?.[0].length ?? 0;
    return found;
  }

  /** Names may hold hyphens and slashes, so only the run's own list tells where one ends. @param {string} name */
  function isNext(name) {
    const end = at + name.length;
    return text.slice(at, end).toUpperCase() === name.toUpperCase() && !INSIDE_NAME.test(text.charAt(end));
  }

  /** @param {string} symbols @param {() => Evaluate} operand */
  function chain(symbols, operand) {
    let left = operand();
    for (let symbol = take(symbols); symbol; symbol = take(symbols)) left = operation(symbol, left, operand());
    return left;
  }

  /** @param {number} depth */
  function sum(depth) {
    return chain("+-", () => chain("*/", () => factor(depth)));
  }

  /** @param {Evaluate} inner */
  function closed(inner) {
    if (!take(")")) throw error("expected )");
    return inner;
  }

  /** @param {string} name @param {number} depth @returns {Evaluate} */
  function call(name, depth) {
    let result = sum(depth);
    if (name === "total") return (_, totals) => result(totals, totals);
    while (take(",")) result = operation(name, result, sum(depth));
    return result;
  }

  /** @param {number} depth @returns {Evaluate} */
  function factor(depth) {
    next();
    if (depth > DEEPEST) throw error(`more than ${DEEPEST} levels of nesting`);
    if (take("-")) return operation("-", () => 0, factor(depth + 1));
    if (take("(")) return closed(sum(depth + 1));
    const called = match(CALL);
    if (called) return closed(call(called[1], depth + 1));
    const [name] = [...known.keys()].filter(isNext).sort((one, other) => other.length - one.length);
    if (name) {
      at += name.length;
      for (const metric of known.get(name) ?? []) metrics.add(metric);
      return (values) => values(name);
    }
    const number = match(NUMBER);
    if (number) return () => finite(Number(number[0]));
    const word = match(WORD);
    throw word ? error(`this run has no metric ${word[0]}`, word.index) : error("expected a metric, a number or (");
  }

  const name = match(HEAD)?.[1];
  if (!name) throw error("expected NAME=, with up to 32 letters, digits or underscores");
  if ([...known.keys()].some((other) => other.toUpperCase() === name.toUpperCase()))
    throw error(`the name ${name} is taken`, 0);
  const evaluate = sum(0);
  if (next()) throw error("expected +, -, * or /");
  return { name, text, metrics: [...metrics], evaluate };
}
