// The state of the page lives in its address, so that a link reopens it and the browser's Back goes back.

/** @typedef {Record<string, string | number | null>} Changes A null takes the key out. */

// Browsers refuse to change the address many times a second, as dragging would.
const SETTLING_MS = 150;

let current = new URLSearchParams(location.hash.slice(1));
let pending = 0;
/** @type {(() => void)[]} */
const listeners = [];

function announce() {
  for (const listener of listeners) listener();
}

/** @param {URLSearchParams} state @param {Changes} changes */
function changed(state, changes) {
  const next = new URLSearchParams(state);
  for (const [key, value] of Object.entries(changes)) value === null ? next.delete(key) : next.set(key, String(value));
  return next;
}

function settle() {
  clearTimeout(pending);
  if (pending) history.replaceState(null, "", `#${current}`);
  pending = 0;
}

/** @param {string} key */
export function get(key) {
  return current.get(key);
}

/** Anything but a number gives the fallback. @param {string} key @param {number} fallback */
export function getNumber(key, fallback) {
  const number = Number(current.get(key) || Number.NaN);
  return Number.isFinite(number) ? number : fallback;
}

/** A step that Back undoes. @param {Changes} changes */
export function go(changes) {
  settle();
  current = changed(current, changes);
  history.pushState(null, "", `#${current}`);
  announce();
}

/** A change too small for Back, such as a pan or another selected row. @param {Changes} changes */
export function adjust(changes) {
  current = changed(current, changes);
  pending ||= window.setTimeout(settle, SETTLING_MS);
  announce();
}

/** For a link to exactly this state. @param {Changes} state */
export function linkTo(state) {
  return `#${changed(new URLSearchParams(), state)}`;
}

/** @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

window.addEventListener("hashchange", () => {
  clearTimeout(pending);
  pending = 0;
  current = new URLSearchParams(location.hash.slice(1));
  announce();
});
