// The communication matrix: who sent how much to whom, point to point.

import { adjust, get, getNumber } from "../address.js";
import { ask, isStandalone, Refusal } from "../api.js";
import { element, emptyState, fill, freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { count, digits, spell } from "../units.js";
import { chosenProfiles } from "./costs.js";
import { choiceInAddress, oneOf } from "./scene.js";
import { hideTip, showTip } from "./tip.js";

/**
 * @typedef {{cells: Float64Array, heaviest: Record<string, Float64Array>}} Measure
 * @typedef {{ranks: Int32Array, step: number, side: number, pairs: number, bytes: Measure, messages: Measure}} Traffic
 */

const [MARGIN, LEGEND] = [60, 100];
const LARGEST_CELL = 120;
const FAINTEST = 0.12; // so that a little traffic differs from none

/** @param {Traffic} traffic @param {string} senders */
function matrixOf(traffic, senders) {
  const { ranks, step, side } = traffic;
  const measure = () => /** @type {"bytes" | "messages"} */ (oneOf("measure", ["bytes", "messages"]));
  const [bytes, messages] = ["Bytes", "Messages"].map((title) =>
    element("button", { onclick: () => adjust({ measure: title.toLowerCase() }) }, title),
  );
  const logarithmic = element("button", { onclick: () => adjust({ log: get("log") ? null : 1 }) }, "Logarithmic");
  const readout = element("span", { role: "status", class: "aside" });
  const canvas = element("canvas", {
    ...{
      tabindex: 0,
      role: "application",
      "aria-label": "Communication matrix. The arrow keys select a cell.",
      onkeydown,
    },
    onmousemove: (/** @type {MouseEvent} */ event) =>
      cellAt(event) < 0 ? hideTip() : showTip(event, ...describe(cellAt(event))),
    onmouseleave: hideTip,
    onclick: (/** @type {MouseEvent} */ event) => adjust({ cell: cellAt(event) < 0 ? null : cellAt(event) }),
  });
  const pairs = element("tbody", {});
  new ResizeObserver(draw).observe(canvas);

  const cellSize = () =>
    Math.min(LARGEST_CELL, Math.min(canvas.clientWidth - MARGIN - LEGEND, canvas.clientHeight - MARGIN - 16) / side);
  const left = () => Math.round(Math.max(MARGIN, (canvas.clientWidth - cellSize() * side) / 2 - 20));
  const selected = () => (getNumber("cell", -1) in traffic.bytes.cells ? getNumber("cell", -1) : -1);

  /** @param {MouseEvent} event */
  function cellAt({ offsetX, offsetY }) {
    const [across, down] = [offsetX - left(), offsetY - MARGIN].map((offset) => Math.floor(offset / cellSize()));
    return Math.min(across, down) >= 0 && Math.max(across, down) < side ? down * side + across : -1;
  }

  /** @param {number} index */
  function ranksAt(index) {
    const [first, last] = [ranks[index * step], ranks[Math.min(ranks.length, (index + 1) * step) - 1]];
    return first === last ? `rank ${first}` : `ranks ${first}-${last}`;
  }

  /** @param {number} cell @returns {[string, string]} */
  function describe(cell) {
    const amount = `${spell(traffic.bytes.cells[cell], "bytes")} in ${count(traffic.messages.cells[cell], "message")}`;
    return [`From ${ranksAt(Math.floor(cell / side))} to ${ranksAt(cell % side)}`, amount];
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!move || event.altKey) return;
    event.preventDefault();
    const [down, across] = [Math.floor(selected() / side), selected() % side].map((at, axis) =>
      Math.max(0, Math.min(side - 1, at + move[axis])),
    );
    adjust({ cell: down * side + across });
  }

  function draw() {
    if (!canvas.clientWidth || cellSize() <= 0) return;
    const { pen } = freshCanvas(canvas);
    const [size, x, { cells }] = [cellSize(), left(), traffic[measure()]];
    const [extent, most] = [size * side, cells.reduce((found, amount) => Math.max(found, amount), 1)];
    const least = cells.reduce((found, amount) => (amount > 0 ? Math.min(found, amount) : found), most);
    const isLogarithmic = get("log") && least < most;
    /** @param {number} amount */
    const strength = (amount) =>
      isLogarithmic ? Math.max(0, Math.log(amount / least) / Math.log(most / least)) : amount / most;
    const [ink, text, dim, gap] = [colour("accent"), colour("text"), colour("dim"), size > 8 ? 1 : 0];
    const edges = Array.from({ length: side + 1 }, (_, index) => Math.round(index * size));
    pen.fillStyle = colour("panel");
    pen.fillRect(x, MARGIN, extent, extent);
    pen.textAlign = "center";
    cells.forEach((amount, cell) => {
      if (!traffic.messages.cells[cell]) return;
      const [down, across] = [Math.floor(cell / side), cell % side];
      pen.globalAlpha = FAINTEST + (1 - FAINTEST) * strength(amount);
      pen.fillStyle = ink;
      pen.fillRect(
        x + edges[across],
        MARGIN + edges[down],
        Math.max(1, edges[across + 1] - edges[across] - gap),
        Math.max(1, edges[down + 1] - edges[down] - gap),
      );
      pen.globalAlpha = 1;
      if (size < 64) return;
      pen.fillStyle = strength(amount) > 0.6 ? colour("background") : text;
      pen.fillText(spell(amount, measure()), x + (across + 0.5) * size, MARGIN + (down + 0.5) * size, size - 4);
    });

    pen.fillStyle = dim;
    for (let index = 0; index < side; index += 2 ** Math.max(0, Math.ceil(Math.log2(40 / size)))) {
      pen.textAlign = "center";
      pen.fillText(String(ranks[index * step]), x + (index + 0.5) * size, MARGIN - 10);
      pen.textAlign = "right";
      pen.fillText(String(ranks[index * step]), x - 6, MARGIN + (index + 0.5) * size);
    }
    pen.textAlign = "left";
    const tall = Math.min(extent, 200);
    pen.fillText(spell(most, measure()), x + extent + 34, MARGIN + 6);
    pen.fillText(isLogarithmic ? spell(least, measure()) : "0", x + extent + 34, MARGIN + tall - 6);
    pen.fillStyle = ink;
    for (let offset = 0; offset < tall; offset++) {
      pen.globalAlpha = 1 - ((1 - FAINTEST) * offset) / tall;
      pen.fillRect(Math.round(x + extent) + 16, MARGIN + offset, 12, 1);
    }
    pen.globalAlpha = 1;
    pen.fillStyle = pen.strokeStyle = text;
    pen.lineWidth = 2;
    if (selected() >= 0)
      pen.strokeRect(
        x + edges[selected() % side] - 1,
        MARGIN + edges[Math.floor(selected() / side)] - 1,
        size + 1,
        size + 1,
      );
    pen.textAlign = "center";
    pen.fillText("Receiver", x + extent / 2, MARGIN - 32);
    pen.rotate(-Math.PI / 2);
    pen.fillText("Sender", -MARGIN - extent / 2, x - 48);
  }

  let listed = "";
  function listPairs() {
    listed = measure();
    const { sender, receiver, bytes, messages, cell } = traffic[measure()].heaviest;
    const rows = Array.from(cell, (at, index) => {
      const texts = [`${sender[index]}`, `${receiver[index]}`, digits(messages[index]), spell(bytes[index], "bytes")];
      return element(
        "tr",
        { onclick: () => adjust({ cell: at }) },
        ...texts.map((text) => element("td", { class: "number" }, text)),
      );
    });
    fill(pairs, ...rows);
  }

  const shown = traffic.bytes.heaviest.cell.length;
  const table = element(
    "table",
    {},
    element(
      "caption",
      {},
      shown < traffic.pairs ? `The heaviest ${shown} of ${count(traffic.pairs, "pair")}` : count(shown, "pair"),
    ),
    element(
      "thead",
      {},
      element(
        "tr",
        {},
        ...["From", "To", "Messages", "Bytes"].map((title) => element("th", { class: "number" }, title)),
      ),
    ),
    pairs,
  );
  const about = `Point-to-point traffic of ${senders}${step > 1 ? `; a cell is ${step} by ${step} ranks` : ""}`;
  const bar = element(
    "div",
    { class: "bar" },
    element("span", { class: "choices" }, bytes, messages),
    logarithmic,
    element("span", { class: "dim" }, about),
    readout,
  );
  return {
    parts: [bar, canvas, element("div", { class: "pairs", tabindex: 0 }, table)],
    show() {
      bytes.ariaPressed = String(measure() === "bytes");
      messages.ariaPressed = String(measure() === "messages");
      logarithmic.ariaPressed = String(Boolean(get("log")));
      fill(readout, selected() >= 0 && describe(selected()).join(": "));
      if (listed !== measure()) listPairs();
      draw();
    },
  };
}

/** @param {import("./tree.js").Tree} tree @param {import("./costs.js").Choice} choice */
async function loadMatrix(tree, choice) {
  const isChosen = chosenProfiles(tree, choice).includes(false);
  /** @type {Traffic} */
  const traffic = await ask("profile-matrix", isChosen && !isStandalone ? choice : {});
  const chosen = isStandalone
    ? "the whole run, since this file holds no other"
    : Object.entries(choice)
        .map(([noun, list]) => `${noun} ${list}`)
        .join(", ");
  if (traffic.pairs) return matrixOf(traffic, isChosen ? chosen : "the whole run");
  const why = traffic.ranks.length
    ? `No ${isChosen ? "chosen " : ""}rank sent a point-to-point message. Collective calls are not counted here.`
    : "This run did not use MPI.";
  return { parts: [emptyState("No messages", why)], show() {} };
}

/** @param {import("./tree.js").Tree} tree */
export function createMatrix(tree) {
  const section = element("section", { class: "matrix", "aria-label": "Communication" });
  /** @type {{key: string, matrix: ReturnType<typeof loadMatrix>} | null} */
  let latest = null;
  return {
    element: section,
    async show() {
      const choice = choiceInAddress();
      const key = JSON.stringify(choice);
      if (latest?.key !== key) latest = { key, matrix: loadMatrix(tree, choice) };
      const mine = latest;
      const matrix = await mine.matrix.catch((error) => {
        if (error instanceof Refusal) return error;
        throw error;
      });
      if (mine !== latest) return;
      if (matrix instanceof Refusal) {
        latest = null;
        return fill(section, emptyState("Nothing to show", matrix.message));
      }
      if (!section.contains(matrix.parts[0])) fill(section, ...matrix.parts);
      matrix.show();
    },
  };
}
