import { emptyState, fill } from "../dom.js";

/** @param {HTMLElement} panel */
export async function openTrace(panel) {
  fill(panel, emptyState("Trace"));
  return () => {};
}
