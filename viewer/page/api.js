// Asks the server, or looks the answer up in the HTML file. viewer/wire.py has the format.

/** @typedef {Record<string, string | number>} Question */

/** @type {Record<string, new (buffer: ArrayBuffer, offset: number, length: number) => unknown>} */
const ARRAYS = {
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** What the user can do nothing about but read. Any other error is a fault of the page. */
export class Refusal extends Error {}

/** @param {string} route @param {Question} question */
function addressOf(route, question) {
  const query = new URLSearchParams(Object.entries(question).map(([key, value]) => [key, String(value)]));
  query.sort();
  return `api/${route}?${query}`;
}

function readStored() {
  const text = document.getElementById("stored")?.textContent;
  if (!text) return null;
  /** @type {[string, string][]} */
  const pairs = JSON.parse(text);
  return new Map(
    pairs.map(([key, answer]) => {
      const [route, question] = JSON.parse(atob(key));
      return [addressOf(route, question), answer];
    }),
  );
}

const stored = readStored();

/** Whether this is an HTML file, with no server behind it. */
export const isStandalone = stored !== null;

/** @param {ArrayBuffer} buffer */
function unpack(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const text = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  /** @param {any} value @returns {any} */
  const withArrays = (value) => {
    if (value === null || typeof value !== "object") return value;
    if (Object.hasOwn(ARRAYS, value.$array))
      return new ARRAYS[value.$array](buffer, 4 + length + value.offset, value.length);
    // Lists of names and numbers can be long.
    if (Array.isArray(value) && typeof value[0] !== "object") return value;
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) value[key] = withArrays(value[key]);
    return value;
  };
  return withArrays(JSON.parse(text));
}

/** @param {string} text */
function decompress(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/** @param {string} route @param {Question} question @returns {Promise<any>} */
export async function ask(route, question = {}) {
  const address = addressOf(route, question);
  if (stored) {
    const answer = stored.get(address);
    if (answer === undefined)
      throw new Refusal("This file does not hold that. Run pyviewer on the run itself to see it.");
    return unpack(await decompress(answer));
  }
  const response = await fetch(new URL(address, import.meta.url)).catch(() => {
    throw new Refusal("pyviewer does not answer. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Refusal(await response.text());
  return unpack(await response.arrayBuffer());
}

/** @type {Map<string, Promise<any>>} */
const remembered = new Map();

/** For answers that are wanted again and again. @param {string} route @param {Question} question */
export function askOnce(route, question = {}) {
  const address = addressOf(route, question);
  let answer = remembered.get(address);
  if (!answer) {
    answer = ask(route, question);
    remembered.set(address, answer);
    answer.catch(() => remembered.delete(address));
  }
  return answer;
}
