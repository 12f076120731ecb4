// The log-log plot: roofs as lines, and loops as numbered discs.

import { freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { digits } from "../units.js";

/**
 * @typedef {{threads: number, vector: number, scalar: number, bandwidths: Record<string, number>}} Roofs
 * @typedef {{index: number, x: number, y: number, share: number, bound: string | null, isMeasured: boolean}} Mark
 * @typedef {{marks: Mark[], selected: number, roofs: Roofs | null, hasSingles: boolean, axis: string}} Picture
 * @typedef {{low: number, high: number, at: (value: number) => number}} Scale
 */

const MARGIN = { left: 62, right: 18, top: 14, bottom: 46 };
const GIGA = 1e9;
// Data that stays in the caches was still fetched once. Such loops are drawn here, and do not stretch the axis.
export const MOST_INTENSITY = 1000;
const LEAST_INTENSITY = 0.001;

/** @type {Record<string, string>} */
const COLOURS = { arithmetic: "blue", L1: "green", L2: "purple", L3: "grey", memory: "vermilion" };

/** One of style.css's. @param {string | null} bound */
export function colourOf(bound) {
  return bound && Object.hasOwn(COLOURS, bound) ? COLOURS[bound] : "grey";
}

/** Three digits. @param {number} number */
export function figure(number) {
  if (number >= 1e6) return number.toExponential(1);
  return number >= 99.95 || !number ? digits(number) : number < 0.001 ? "<0.001" : number.toPrecision(3);
}

/** @param {number[]} values @param {number} from @param {number} to @returns {Scale} */
function logScale(values, from, to) {
  const [low, high] = [Math.min(...values) / 2, Math.max(...values) * 2];
  return { low, high, at: (value) => from + ((to - from) * Math.log(value / low)) / Math.log(high / low) };
}

/** Powers of ten, with 2 and 5 times them where there is room. @param {Scale} scale */
function ticks({ low, high }) {
  const found = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++)
    for (const step of high / low > 3e4 ? [1] : [1, 2, 5]) found.push(Number(`${step}e${power}`));
  return found.filter((value) => value >= low && value <= high);
}

/** @param {CanvasRenderingContext2D} pen @param {string} name @param {number[]} ends */
function stroke(pen, name, ...ends) {
  pen.strokeStyle = colour(name);
  pen.beginPath();
  pen.moveTo(ends[0], ends[1]);
  pen.lineTo(ends[2], ends[3]);
  pen.stroke();
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} x @param {number} y @param {number} angle */
function slanted(pen, text, x, y, angle) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(angle);
  pen.fillText(text, 0, -9);
  pen.restore();
}

/** @param {CanvasRenderingContext2D} pen @param {Scale} x @param {Scale} y @param {string} axis */
function drawAxes(pen, x, y, axis) {
  const [left, right, top, bottom] = [x.at(x.low), x.at(x.high), y.at(y.high), y.at(y.low)];
  pen.fillStyle = colour("dim");
  pen.textAlign = "center";
  for (const value of ticks(x)) {
    stroke(pen, "hover", x.at(value), top, x.at(value), bottom);
    pen.fillText(String(value), x.at(value), bottom + 12);
  }
  pen.fillText(axis, (left + right) / 2, bottom + 32);
  slanted(pen, "GFLOP/s for one thread", 24, (top + bottom) / 2, -Math.PI / 2);
  pen.textAlign = "right";
  for (const value of ticks(y)) {
    stroke(pen, "hover", left, y.at(value), right, y.at(value));
    pen.fillText(String(value), left - 6, y.at(value));
  }
  pen.strokeStyle = colour("border");
  pen.strokeRect(left, top, right - left, bottom - top);
}

/** The highest first. @param {Roofs} roofs @param {boolean} hasSingles @returns {[string, number][]} */
function ceilings({ vector, scalar }, hasSingles) {
  /** @type {[string, number][]} */
  const all = [
    ["Vectors of singles", (2 * vector) / GIGA],
    ["Vectors of doubles", vector / GIGA],
    ["Scalar", scalar / GIGA],
  ];
  return all.slice(hasSingles ? 0 : 1);
}

/** @param {CanvasRenderingContext2D} pen @param {Scale} x @param {Scale} y @param {Roofs} roofs @param {boolean} hasSingles */
function drawRoofs(pen, x, y, roofs, hasSingles) {
  const flat = ceilings(roofs, hasSingles);
  const [[, highest]] = flat;
  const slopes = Object.entries(roofs.bandwidths).map(([name, rate]) => ({ name, rate: rate / GIGA }));
  const fastest = Math.max(...slopes.map(({ rate }) => rate));
  pen.fillStyle = colour("text");
  pen.lineWidth = 2;
  pen.textAlign = "right";
  for (const { name, rate } of slopes) {
    const [start, end] = [Math.max(x.low, y.low / rate), highest / rate];
    const [x0, y0, x1, y1] = [x.at(start), y.at(start * rate), x.at(end), y.at(highest)];
    stroke(pen, colourOf(name), x0, y0, x1, y1);
    // Few loops lie near the top.
    const along = 1 - 26 / Math.hypot(x1 - x0, y1 - y0);
    const text = `${name === "memory" ? "Memory" : name} ${figure(rate)} GB/s`;
    slanted(pen, text, x0 + along * (x1 - x0), y0 + along * (y1 - y0), Math.atan2(y1 - y0, x1 - x0));
  }
  for (const [name, rate] of flat) {
    pen.setLineDash(rate < highest ? [5, 4] : []);
    stroke(pen, colourOf("arithmetic"), x.at(Math.max(x.low, rate / fastest)), y.at(rate), x.at(x.high), y.at(rate));
    pen.fillText(`${name} ${figure(rate)} GFLOP/s`, x.at(x.high) - 8, y.at(rate) - 10);
  }
  pen.setLineDash([]);
}

/** @param {CanvasRenderingContext2D} pen @param {Mark & {left: number, top: number, radius: number}} disc @param {boolean} isSelected */
function drawDisc(pen, { index, left, top, radius, bound, isMeasured }, isSelected) {
  pen.beginPath();
  pen.arc(left, top, radius, 0, 2 * Math.PI);
  pen.fillStyle = colour("background");
  pen.fill();
  pen.globalAlpha = isMeasured ? 0.35 : 0;
  pen.fillStyle = colour(colourOf(bound));
  pen.fill();
  pen.globalAlpha = 1;
  pen.lineWidth = isSelected ? 3 : 1.5;
  pen.strokeStyle = colour(isSelected ? "text" : colourOf(bound));
  pen.stroke();
  pen.fillStyle = colour("text");
  pen.textAlign = "center";
  pen.fillText(String(index + 1), left, top + 1);
}

/**
 * Gives a function that finds the loop at a place on the canvas.
 * @param {HTMLCanvasElement} canvas @param {Picture} picture
 */
export function drawPlot(canvas, { marks, selected, roofs, hasSingles, axis }) {
  const { pen, width, height } = freshCanvas(canvas);
  const across = marks.map((mark) => Math.min(Math.max(mark.x, LEAST_INTENSITY), MOST_INTENSITY));
  const up = marks.map((mark) => mark.y / GIGA);
  const flat = roofs ? ceilings(roofs, hasSingles).map(([, rate]) => rate) : [];
  const ridges = Object.values(roofs?.bandwidths ?? {}).map((rate) => (flat[0] * GIGA) / rate);
  const x = logScale([0.05, 1, ...across, ...ridges.map((ridge) => 4 * ridge)], MARGIN.left, width - MARGIN.right);
  const y = logScale([1, ...up, ...flat], height - MARGIN.bottom, MARGIN.top);
  drawAxes(pen, x, y, axis);
  if (roofs) drawRoofs(pen, x, y, roofs, hasSingles);

  const discs = marks
    .map((mark, at) => ({ ...mark, left: x.at(across[at]), top: y.at(up[at]), radius: 8 + 9 * Math.sqrt(mark.share) }))
    .sort((one, other) => Number(other.index === selected) - Number(one.index === selected));
  for (const disc of discs.toReversed()) drawDisc(pen, disc, disc.index === selected);
  /** @param {number} left @param {number} top */
  return (left, top) => discs.find((disc) => Math.hypot(disc.left - left, disc.top - top) <= disc.radius + 2)?.index;
}
