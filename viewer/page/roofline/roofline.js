/** @param {HTMLElement} _panel */
export async function openRoofline(_panel) {
  return () => {};
}
