import { emptyState, fill } from "../dom.js";

/** @param {HTMLElement} panel */
export async function openOverview(panel) {
  fill(panel, emptyState("Overview"));
  return () => {};
}
