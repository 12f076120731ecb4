// A list of any length, of which only the rows in sight exist.

import { element } from "../dom.js";

// Browsers limit the height of an element. In a longer list, the scroll bar moves faster than the rows.
const TALLEST = 8_000_000;
const SPARE_ROWS = 3;

export class VirtualList {
  #length = 0;
  #first = 0;
  #stop = 0;
  width = 0;
  #window = element("div", { class: "window", role: "rowgroup" });
  #body = element("div", { class: "body", role: "presentation" }, this.#window);
  head = element("div", { class: "head", role: "rowgroup" });

  /**
   * @param {Record<string, any>} attributes @param {number} rowHeight
   * @param {(index: number, spare?: Element) => Element} render May use the spare, a row that has gone out of sight.
   * @param {(first: number, rows: Element[]) => void} onShown
   */
  constructor(attributes, rowHeight, render, onShown = () => {}) {
    this.onShown = onShown;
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

  /** Renders all rows anew. */
  draw() {
    this.#first = this.#stop = 0;
    this.#follow();
  }

  /** Keeps the rows that stay in sight. */
  #follow() {
    const { scrollTop, clientHeight, clientWidth } = this.element;
    if (!clientHeight) return;
    this.width = clientWidth;
    const top = scrollTop * this.#speed;
    const inSight = Math.floor(top / this.rowHeight);
    // They are for smooth scrolling, and would be wasted on a dragged scroll bar.
    const isJump = this.#stop > 0 && Math.abs(inSight - this.#first) > 2 * (this.#stop - this.#first);
    const extra = isJump ? 0 : SPARE_ROWS;
    const first = Math.min(this.#length, Math.max(0, inSight - extra));
    const stop = Math.min(this.#length, first + this.rowsInSight + 2 * extra + 2);
    const rows = this.#window;
    const old = [...rows.children];
    /** @param {number} index */
    const kept = (index) => (index >= this.#first && index < this.#stop ? old[index - this.#first] : undefined);
    const spares = old.filter(
      (_, at) => !kept(this.#first + at) || this.#first + at < first || this.#first + at >= stop,
    );
    const wanted = Array.from(
      { length: stop - first },
      (_, at) => kept(first + at) ?? this.render(first + at, spares.shift()),
    );
    // Rows that stay in the document keep their styles and boxes, so as few as possible are moved.
    const keptRows = wanted.filter((_, at) => kept(first + at));
    const staying = new Set(keptRows.length ? keptRows : wanted);
    for (const row of old) if (!staying.has(row)) row.remove();
    let next = rows.firstElementChild;
    for (const row of wanted) {
      if (row === next) next = row.nextElementSibling;
      else rows.insertBefore(row, next);
    }
    [this.#first, this.#stop] = [first, stop];
    this.onShown(first, wanted);
    rows.style.top = `${scrollTop - top + first * this.rowHeight}px`;
  }
}
