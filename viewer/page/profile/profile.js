import { emptyState, fill } from "../dom.js";

/** @param {HTMLElement} panel */
export async function openProfile(panel) {
  fill(panel, emptyState("Profile"));
  return () => {};
}
