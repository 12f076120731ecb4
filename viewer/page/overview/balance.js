// How evenly the ranks, or else the threads, share the work.

import { go } from "../address.js";
import { element, fill, freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { percent, spell } from "../units.js";
import { card, facts, swatch } from "./card.js";

const MARGIN = { left: 64, top: 8, bottom: 18 };
const WIDEST_BAR = 72;

/** @param {any} overview */
export function balanceCard({ balance, efficiency, metric }) {
  /** @type {{of: string, numbers: (number | string)[], compute: Float64Array, mpi: Float64Array | null}} */
  const { of, numbers, compute, mpi } = balance;
  if (numbers.length < 2) return null;
  const unit = mpi ? "nanoseconds" : metric.unit;
  const whole = compute.map((amount, index) => amount + (mpi?.[index] ?? 0));
  const most = whole.reduce((one, other) => Math.max(one, other), 0) || 1;
  const mean = compute.reduce((sum, amount) => sum + amount, 0) / compute.length;
  let chosen = compute.indexOf(compute.reduce((one, other) => Math.max(one, other), 0));

  const readout = element("p", { id: "balance-readout", "aria-live": "polite" });
  const canvas = element("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": `Time of each ${of}; the arrow keys choose one`,
    onpointermove: (/** @type {PointerEvent} */ event) => choose(indexAt(event.offsetX)),
    onclick: openChosen,
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") openChosen();
      if (event.key === "ArrowLeft" || event.key === "ArrowRight")
        choose(chosen + (event.key === "ArrowLeft" ? -1 : 1));
    },
  });

  const step = () => (canvas.clientWidth - MARGIN.left) / numbers.length;

  /** Where several share a pixel, the busiest stands for them. @param {number} x */
  function indexAt(x) {
    let found = Math.floor((x - MARGIN.left) / step());
    const end = Math.min(numbers.length, Math.floor((x + 1 - MARGIN.left) / step()));
    for (let index = found; index < end; index++) if (compute[index] > compute[found]) found = index;
    return found;
  }

  /** @param {number} index */
  function choose(index) {
    chosen = Math.max(0, Math.min(numbers.length - 1, index));
    draw();
  }

  function openChosen() {
    if (of === "rank") go({ view: "profile", rank: numbers[chosen] });
  }

  function draw() {
    const own = `${spell(compute[chosen], unit)} ${mpi ? "compute" : metric.name}, ${(compute[chosen] / (mean || 1)).toFixed(2)}× the mean`;
    fill(
      readout,
      element("b", {}, `${of} ${numbers[chosen]}`),
      `: ${own}`,
      mpi && `; ${spell(mpi[chosen], unit)} in MPI`,
    );
    if (!canvas.clientWidth) return;
    const { pen, width, height } = freshCanvas(canvas);
    const floor = height - MARGIN.bottom;
    const y = (/** @type {number} */ amount) => floor - (amount / most) * (floor - MARGIN.top);
    const thickness = Math.max(1, Math.min(WIDEST_BAR, step() > 4 ? step() * 0.8 : step()));
    const left = (/** @type {number} */ index) => MARGIN.left + (index + 0.5) * step() - thickness / 2;
    // Compute goes on top, so that a busy rank shows among thousands.
    for (const [amounts, name] of /** @type {const} */ ([
      [whole, "mpi"],
      [compute, "compute"],
    ])) {
      pen.fillStyle = colour(name);
      for (const [index, amount] of amounts.entries())
        if (mpi || amounts === compute) pen.fillRect(left(index), y(amount), thickness, floor - y(amount));
    }
    pen.strokeStyle = colour("text");
    pen.strokeRect(left(chosen) - 0.5, y(whole[chosen]) - 0.5, thickness + 1, floor - y(whole[chosen]) + 1);
    pen.setLineDash([4, 3]);
    pen.beginPath();
    pen.moveTo(MARGIN.left, y(mean));
    pen.lineTo(width, y(mean));
    pen.stroke();

    pen.fillStyle = colour("dim");
    pen.textAlign = "right";
    for (const amount of [0, most / 2, most]) pen.fillText(spell(amount, unit, most), MARGIN.left - 6, y(amount));
    pen.textAlign = "center";
    const every = Math.ceil(44 / step());
    for (let index = 0; index < numbers.length; index += every)
      pen.fillText(String(numbers[index]).split(" ")[0], left(index) + thickness / 2, height - 7);
  }

  new ResizeObserver(draw).observe(canvas);
  const legend = element(
    "div",
    { class: "legend" },
    element("span", {}, swatch("compute"), mpi ? "compute" : metric.name),
    mpi && element("span", {}, swatch("mpi"), "MPI"),
    element("span", {}, element("i", { class: "dashes" }), "mean"),
  );
  const ratings =
    efficiency &&
    facts([
      ["Load balance", `${percent(efficiency.load_balance)}: mean compute time over the longest`],
      ["Communication", `${percent(efficiency.communication)}: the longest compute time over the longest time in all`],
    ]);
  return { card: card(`Balance across ${of}s`, canvas, legend, readout, ratings), draw };
}
