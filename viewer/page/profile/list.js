// A list of any length, of which only the rows in sight exist.

import { element } from "../dom.js";

// Browsers limit the height of an element. In a longer list, the scroll bar moves faster than the rows.
const TALLEST = 8_000_000;
const SPARE_ROWS = 3;

export class VirtualList {
  #length = 0;
  #first = 0;
  #stop = 0;
  #window = element("div", { class: "window", role: "rowgroup" });
  #body = element("div", { class: "body", role: "presentation" }, this.#window);
  head = element("div", { class: "head", role: "rowgroup" });

  /**
   * @param {Record<string, any>} attributes @param {number} rowHeight @param {(index: number) => HTMLElement} render
   * @param {(first: number, stop: number) => void} onRange Told which rows are about to be shown.
   */
  constructor(attributes, rowHeight, render, onRange = () => {}) {
    this.onRange = onRange;
    this.rowHeight = rowHeight;
    this.render = render;
    this.element = element(
      "div",
      { tabindex: 0, onscroll: () => this.#follow(), ...attributes },
      this.head,
      this.#body,
    );
    this.element.classList.add("list");
    this.element.style.setProperty("--row", `${rowHeight}px`);
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** @param {number} length */
  setLength(length) {
    this.#length = length;
    this.#body.style.height = `${Math.min(TALLEST, length * this.rowHeight)}px`;
  }

  get #room() {
    return Math.max(this.rowHeight, this.element.clientHeight - this.head.offsetHeight);
  }

  get #speed() {
    const height = this.#length * this.rowHeight;
    return height > TALLEST ? (height - this.#room) / (TALLEST - this.#room) : 1;
  }

  get rowsInSight() {
    return Math.floor(this.#room / this.rowHeight);
  }

  /** @param {number} index */
  scrollTo(index) {
    this.element.scrollTop = (index * this.rowHeight) / this.#speed;
  }

  /** Scrolls as little as it takes to reach a row nearby, and puts one from afar in the middle. @param {number} index */
  reveal(index) {
    const top = (this.element.scrollTop * this.#speed) / this.rowHeight;
    const wanted = Math.min(index, Math.max(top, index + 1 - this.#room / this.rowHeight));
    if (wanted !== top) this.scrollTo(Math.abs(wanted - top) > 2 ? index - this.rowsInSight / 2 : wanted);
  }

  /** Makes all rows anew. */
  draw() {
    this.#first = this.#stop = 0;
    this.#follow();
  }

  /** Keeps the rows that stay in sight. */
  #follow() {
    const { scrollTop, clientHeight } = this.element;
    if (!clientHeight) return;
    const top = scrollTop * this.#speed;
    const first = Math.min(this.#length, Math.max(0, Math.floor(top / this.rowHeight) - SPARE_ROWS));
    const stop = Math.min(this.#length, first + this.rowsInSight + 2 * SPARE_ROWS + 2);
    this.onRange(first, stop);
    const rows = this.#window;
    if (first >= this.#stop || stop <= this.#first) {
      rows.replaceChildren();
      this.#first = this.#stop = first;
    }
    for (; this.#first < first; this.#first++) rows.firstChild?.remove();
    for (; this.#stop > stop; this.#stop--) rows.lastChild?.remove();
    while (this.#first > first) rows.prepend(this.render(--this.#first));
    while (this.#stop < stop) rows.append(this.render(this.#stop++));
    rows.style.top = `${scrollTop - top + first * this.rowHeight}px`;
  }
}
