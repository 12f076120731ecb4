/** @param {HTMLElement} _panel */
export async function openCache(_panel) {
  return () => {};
}
