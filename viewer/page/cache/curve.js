// The miss ratio over the size of the cache, for the whole run and for the chosen part.

import { element, fill, freshCanvas } from "../dom.js";
import { swatch } from "../overview/card.js";
import { colour } from "../theme.js";
import { percent, spell } from "../units.js";

const MARGIN = { left: 54, right: 36, top: 20, bottom: 22 };
const LABEL_WIDTH = 60;
const DOT_RADIUS = 3;

/** @param {number} bytes */
function size(bytes) {
  return spell(bytes, "bytes").replace(/\.?0+ (?<=\.\d+ )/, " ");
}

/** @param {any} answer */
export function createCurve({ sizes, caches, whole }) {
  if (!sizes.length) {
    const hint = [element("code", {}, "pyrun -e CACHE --cache-sizes"), " adds misses over cache size."];
    return { element: element("p", { class: "curve dim" }, ...hint), show() {} };
  }
  /** @type {{name: string, shade: string, ratios: number[]}[]} */
  let series = [];
  let chosen = 0;

  const readout = element("p", { id: "curve-readout", "aria-live": "polite" });
  const canvas = element("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": "Miss ratio over cache size; the arrow keys choose a size",
    onpointermove: (/** @type {PointerEvent} */ event) => {
      const distances = sizes.map((/** @type {number} */ bytes) => Math.abs(x(bytes) - event.offsetX));
      choose(distances.indexOf(Math.min(...distances)));
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "ArrowLeft" || event.key === "ArrowRight")
        choose(chosen + (event.key === "ArrowLeft" ? -1 : 1));
    },
  });
  new ResizeObserver(draw).observe(canvas);

  /** @param {number} bytes */
  function x(bytes) {
    const part = sizes.length > 1 ? Math.log(bytes / sizes[0]) / Math.log(sizes.at(-1) / sizes[0]) : 0.5;
    return MARGIN.left + part * (canvas.clientWidth - MARGIN.left - MARGIN.right);
  }

  /** @param {number} index */
  function choose(index) {
    chosen = Math.max(0, Math.min(sizes.length - 1, index));
    draw();
  }

  function draw() {
    const items = series.map(({ name, shade, ratios }) =>
      element("span", { title: name }, swatch(shade), `${percent(ratios[chosen])} in ${name}`),
    );
    fill(readout, element("b", {}, `Miss ratio at ${size(sizes[chosen])}`), ...items);
    const { pen, width, height } = freshCanvas(canvas);
    const top = Math.max(0.001, ...series.flatMap(({ ratios }) => ratios));
    const y = (/** @type {number} */ ratio) => MARGIN.top + (1 - ratio / top) * (height - MARGIN.top - MARGIN.bottom);

    pen.textAlign = "right";
    for (const ratio of [0, top / 2, top]) {
      pen.fillStyle = colour("border");
      pen.fillRect(MARGIN.left, Math.round(y(ratio)), width - MARGIN.left - MARGIN.right, 1);
      pen.fillStyle = colour("dim");
      pen.fillText(percent(ratio), MARGIN.left - 8, y(ratio));
    }
    pen.textAlign = "center";
    let free = 0;
    for (const bytes of sizes) {
      if (x(bytes) < free) continue;
      pen.fillText(size(bytes), x(bytes), height - 8);
      free = x(bytes) + LABEL_WIDTH;
    }
    for (const cache of caches.filter((/** @type {any} */ one) => one.size >= sizes[0] && one.size <= sizes.at(-1))) {
      pen.fillText(cache.name, x(cache.size), 7);
      for (let at = y(top); at < y(0); at += 6) pen.fillRect(Math.round(x(cache.size)), at, 1, 3);
    }
    pen.lineWidth = 2;
    for (const { shade, ratios } of series) {
      pen.strokeStyle = pen.fillStyle = colour(shade);
      pen.beginPath();
      for (const [index, ratio] of ratios.entries()) pen.lineTo(x(sizes[index]), y(ratio));
      pen.stroke();
      for (const [index, ratio] of ratios.entries()) {
        pen.beginPath();
        pen.arc(x(sizes[index]), y(ratio), DOT_RADIUS + (index === chosen ? 2 : 0), 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  /** @param {any} part @param {string} name @param {string} shade */
  function seriesOf({ curve, accesses }, name, shade) {
    return { name, shade, ratios: curve.map((/** @type {number} */ misses) => misses / (accesses || 1)) };
  }

  /** @param {any} row */
  function show(row) {
    series = [seriesOf(whole, "the whole run", "grey"), ...(row ? [seriesOf(row, row.name, "blue")] : [])];
    draw();
  }

  return { element: element("div", { class: "curve" }, readout, canvas), show };
}
