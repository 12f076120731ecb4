/** @param {HTMLElement} _panel */
export async function openCompare(_panel) {
  return () => {};
}
