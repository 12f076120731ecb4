// The cost of the selected row on each rank or thread.

import { adjust, get, go } from "../address.js";
import { Refusal } from "../api.js";
import { element, fill, freshCanvas } from "../dom.js";
import { colour } from "../theme.js";
import { digits, spell } from "../units.js";
import { chosenProfiles, loadAcross } from "./costs.js";
import { oneOf } from "./scene.js";
import { hideTip, showTip } from "./tip.js";

/**
 * @typedef {import("./rows.js").Row} Row @typedef {import("./scene.js").Scene} Scene
 * @typedef {{label: string, name: string, node: string,
 *   choice: Record<string, number | null>, inclusive: number, exclusive: number, isChosen: boolean}} Bar
 */

const [TOP, RIGHT, BOTTOM, LEFT] = [10, 12, 22, 72];
const [NARROWEST_BAR, WIDEST_BAR] = [2, 56];

/** @param {Scene} scene @param {{inclusive: Float64Array, exclusive: Float64Array}} sums @param {boolean} byRank */
function barsOf({ tree, choice }, sums, byRank) {
  const { profiles } = tree;
  const [chosen, chosenThreads] = [choice, { thread: choice.thread }].map((one) => chosenProfiles(tree, one));
  const severalProcesses = profiles.process.some((process) => process !== profiles.process[0]);
  /** @type {Map<number, Bar>} */
  const bars = new Map();
  profiles.rank.forEach((rank, profile) => {
    if (byRank && (rank === null || !chosenThreads[profile])) return;
    const [thread, node] = [profiles.thread[profile], profiles.node[profile]];
    const owner = rank ?? `p${profiles.process[profile]}`;
    const process = rank === null ? `process ${profiles.process[profile]}` : `rank ${rank}`;
    const key = byRank ? Number(rank) : profile;
    const bar = bars.get(key) ?? {
      label: byRank ? `${rank}` : severalProcesses ? `${owner}.${thread}` : `${thread}`,
      name: byRank ? process : severalProcesses ? `${process}, thread ${thread}` : `thread ${thread}`,
      node,
      choice: /** @type {Bar["choice"]} */ (byRank ? { rank } : { rank, thread }),
      ...{ inclusive: 0, exclusive: 0, isChosen: chosen[profile] },
    };
    bar.inclusive += sums.inclusive[profile];
    bar.exclusive += sums.exclusive[profile];
    bars.set(key, bar);
  });
  return [...bars.values()];
}

export function createPlot() {
  /** @type {Bar[]} */
  let bars = [];
  let unit = "";
  let [most, mean, current, turn, height] = [0, 0, -1, 0, 0];
  /** @type {{main: unknown, row: Row, sums: ReturnType<typeof loadAcross>} | null} */
  let loaded = null;

  /** @param {string} title @param {() => void} onclick */
  const button = (title, onclick) => element("button", { onclick }, title);
  const [ranks, threads] = ["Ranks", "Threads"].map((title) =>
    button(title, () => adjust({ plot: title.toLowerCase() })),
  );
  const sorted = button("Sorted", () => adjust({ sorted: get("sorted") ? null : 1 }));
  const title = element("b", { class: "path" });
  const choices = element("span", { class: "choices" }, ranks, threads);
  const facts = element("div", { class: "legend", role: "status" });
  const help = "Cost on each rank or thread. The arrow keys read it out, and Enter shows only that one.";
  const canvas = element("canvas", {
    ...{ tabindex: 0, role: "application", "aria-label": help, onmousemove, onkeydown },
    onclick: () => choose(),
    onmouseleave: leave,
    onblur: leave,
  });
  const section = element(
    "section",
    { class: "plot", "aria-label": "Ranks and threads" },
    element("div", { class: "bar" }, title, choices, sorted),
    canvas,
    facts,
  );
  new ResizeObserver(draw).observe(canvas);

  /** @param {number} amount */
  const spelled = (amount) => spell(amount, unit, most);
  const slot = () => (canvas.clientWidth - LEFT - RIGHT) / bars.length;

  /** @param {number} amount */
  const y = (amount) => height - BOTTOM - (amount / (most || 1)) * (height - BOTTOM - TOP);

  function draw() {
    if (!canvas.clientWidth) return;
    const { pen, width } = freshCanvas(canvas);
    height = canvas.clientHeight;
    const [base, step] = [height - BOTTOM, slot()];

    pen.textAlign = "right";
    for (const amount of most ? [0, most / 2, most] : [0]) {
      pen.fillStyle = colour("border");
      pen.fillRect(LEFT, Math.round(y(amount)), width - LEFT - RIGHT, 1);
      pen.fillStyle = colour("dim");
      if (unit !== "count" || most > 9 || Number.isInteger(amount))
        pen.fillText(amount ? spelled(amount) : "0", LEFT - 6, y(amount), LEFT - 8);
    }
    const size = Math.max(1, Math.min(WIDEST_BAR, step > 4 ? step * 0.8 : step));
    for (const side of /** @type {const} */ (["inclusive", "exclusive"])) {
      pen.fillStyle = colour(`plot-${side}`);
      bars.forEach((bar, index) => {
        pen.globalAlpha = bar.isChosen ? 1 : 0.3;
        const x = LEFT + (index + 0.5) * step - size / 2;
        // Where bars share a pixel, dots keep the low ones from hiding behind the high.
        if (step < NARROWEST_BAR) pen.fillRect(x - 1, y(bar[side]) - 1.5, 3, 3);
        else pen.fillRect(x, y(bar[side]), size, base - y(bar[side]));
      });
    }
    pen.globalAlpha = 1;
    pen.fillStyle = colour("dim");
    pen.textAlign = "center";
    const widest = 14 + 7 * bars.reduce((length, { label }) => Math.max(length, label.length), 1);
    const every = 2 ** Math.max(0, Math.ceil(Math.log2(widest / step)));
    for (let index = 0; index < bars.length; index += every)
      pen.fillText(bars[index].label, LEFT + (index + 0.5) * step, base + 12);
    pen.strokeStyle = colour("text");
    if (bars[current])
      pen.strokeRect(
        LEFT + (current + 0.5) * step - size / 2 - 1.5,
        y(bars[current].inclusive) - 1.5,
        size + 3,
        base - y(bars[current].inclusive) + 3,
      );
    pen.setLineDash([4, 4]);
    pen.beginPath();
    pen.moveTo(LEFT, y(mean));
    pen.lineTo(width - RIGHT, y(mean));
    if (most) pen.stroke();
  }

  /** @param {Bar} bar */
  function describe(bar) {
    return [`${spelled(bar.inclusive)} inclusive`, `${spelled(bar.exclusive)} exclusive`];
  }

  function summarise() {
    const least = bars.reduce((found, bar) => Math.min(found, bar.inclusive), most);
    const keys = ["inclusive", "exclusive"].map((side) =>
      element("span", { class: "key", style: { "--ink": `var(--plot-${side})` } }, side),
    );
    const worst =
      least < most ? ` (${digits(most / mean, 2)}×, ${bars.find((bar) => bar.inclusive === most)?.name})` : "";
    const spread = `min ${spelled(least)} · mean ${spelled(mean)} · max ${spelled(most)}${worst}`;
    fill(facts, ...keys, element("span", { class: "aside" }, most ? spread : "no cost"));
  }

  function leave() {
    current = -1;
    hideTip();
    if (bars.length) summarise();
    draw();
  }

  function choose() {
    const choice = bars[current]?.choice;
    if (!choice) return;
    const isChosen = Object.entries(choice).every(
      ([key, number]) => get(key) === (number === null ? null : String(number)),
    );
    go(isChosen ? Object.fromEntries(Object.keys(choice).map((key) => [key, null])) : choice);
  }

  /** @param {MouseEvent} event */
  function onmousemove(event) {
    const step = slot();
    current = Math.floor((event.offsetX - LEFT) / step);
    if (step < NARROWEST_BAR) {
      const distances = bars.map((bar, index) =>
        Math.hypot(LEFT + (index + 0.5) * step - event.offsetX, y(bar.inclusive) - event.offsetY),
      );
      current = distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
    }
    if (bars[current])
      showTip(
        event,
        `${bars[current].name} on ${bars[current].node}`,
        ...describe(bars[current]),
        "Click to show only this one",
      );
    else hideTip();
    draw();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === "Enter") return choose();
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: bars.length }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    current = Math.max(0, Math.min(bars.length - 1, next));
    fill(facts, `${bars[current].name} on ${bars[current].node}: ${describe(bars[current]).join(", ")}`);
    draw();
  }

  return {
    element: section,

    /** @param {Scene} scene @param {Row} row */
    async show(scene, row) {
      const { tree, main, zoom } = scene;
      section.hidden = tree.profiles.thread.length < 2;
      if (section.hidden) return;
      const mine = ++turn;
      // One request at a time, so that holding down an arrow key does not queue them up.
      await loaded?.sums.catch(() => null);
      if (mine !== turn) return;
      if (loaded?.main !== main || loaded.row !== row)
        loaded = { main, row, sums: loadAcross(tree, main.index, row, zoom) };
      const sums = await loaded.sums.catch((error) => {
        if (error instanceof Refusal) return error;
        throw error;
      });
      if (mine !== turn) return;

      const rankCount = new Set(tree.profiles.rank.filter((rank) => rank !== null)).size;
      const byRank = rankCount > 1 && oneOf("plot", ["ranks", "threads"]) === "ranks";
      fill(title, `${main.metric.name} by ${byRank ? "rank" : "thread"}`);
      choices.hidden = rankCount < 2 || rankCount === tree.profiles.rank.length;
      ranks.ariaPressed = String(byRank);
      threads.ariaPressed = String(!byRank);
      sorted.ariaPressed = String(Boolean(get("sorted")));
      canvas.hidden = sums instanceof Refusal;
      bars = sums instanceof Refusal ? [] : barsOf(scene, sums, byRank);
      if (sums instanceof Refusal) return fill(facts, sums.message);
      if (get("sorted")) bars.sort((one, other) => other.inclusive - one.inclusive);
      unit = main.metric.unit;
      most = bars.reduce((found, bar) => Math.max(found, bar.inclusive), 0);
      mean = bars.reduce((sum, bar) => sum + bar.inclusive, 0) / bars.length;
      summarise();
      draw();
    },
  };
}
