// Light and dark. The colours themselves are in style.css.

const KEY = "hpcscope-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
/** @type {(() => void)[]} */
const listeners = [];

/** Some browsers give a local file no storage. @param {(storage: Storage) => string | null | void} use */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

let chosen = withStorage((storage) => storage.getItem(KEY));

function apply() {
  document.documentElement.dataset.theme = chosen || (system.matches ? "dark" : "light");
  for (const listener of listeners) listener();
}

export function toggleTheme() {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  chosen = other;
  withStorage((storage) => storage.setItem(KEY, other));
  apply();
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  listeners.push(listener);
}

/** For a canvas: one of style.css's colours, such as "text" or "mpi". @param {string} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

system.addEventListener("change", apply);
apply();
