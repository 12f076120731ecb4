// The note that follows the pointer over a canvas.

import { element, fill } from "../dom.js";

const GAP = 14;

export const tip = element("div", { class: "tip", role: "tooltip", hidden: true });

/** @param {MouseEvent} event @param {string} title @param {string[]} lines */
export function showTip({ clientX, clientY }, title, ...lines) {
  fill(tip, element("b", {}, title), ...lines.map((line) => element("div", {}, line)));
  tip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tip;
  tip.style.left = `${Math.max(0, clientX + GAP + width > innerWidth ? clientX - GAP - width : clientX + GAP)}px`;
  tip.style.top = `${Math.max(0, clientY + GAP + height > innerHeight ? clientY - GAP - height : clientY + GAP)}px`;
}

export function hideTip() {
  tip.hidden = true;
}
