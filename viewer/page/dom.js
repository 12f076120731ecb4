// Builds elements. Texts become text nodes, so nothing from a run is ever read as markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Attributes that are null, undefined or false are left out. `onclick` and its like are listeners, and `style` is an
 * object, since the page's security policy forbids styles as text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (name === "style") for (const key of Object.keys(value)) made.style.setProperty(key, value[key]);
    else made.setAttribute(name, value === true ? "" : String(value));
  }
  fill(made, ...children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== null && child !== undefined && child !== false));
}

/** Says why there is nothing to show, and what to do about it. @param {string} title @param {Child[]} advice */
export function emptyState(title, ...advice) {
  return element("div", { class: "empty" }, element("h2", {}, title), element("p", {}, ...advice));
}

/** Fits a canvas's pixels to its size on the screen, and clears it. Draw in CSS pixels. @param {HTMLCanvasElement} canvas */
export function freshCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return { pen, width, height };
}
