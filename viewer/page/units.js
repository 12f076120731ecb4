// Spells amounts as pyprof does.

/** @type {Record<string, [number, string][]>} */
const SCALES = {
  nanoseconds: [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
    [1, "ns"],
  ],
  bytes: [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ],
};

/** Intl's formats take long to set up, and to use. @param {number} number @param {number} decimals */
export function digits(number, decimals = 0) {
  const text = number.toFixed(decimals);
  return text.length <= 3 + decimals ? text : text.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/**
 * Amounts that are spelled with the same total get the same scale and decimals, and so line up.
 * @param {number} amount @param {string} unit @param {number} total
 */
export function spell(amount, unit, total = Math.abs(amount)) {
  const scales = SCALES[unit];
  if (!scales) return digits(amount);
  const [scale, symbol] = scales.find(([size]) => total >= size) ?? scales[scales.length - 1];
  const decimals = scale === 1 ? 0 : total < 100 * scale ? 2 : total < 1000 * scale ? 1 : 0;
  return `${digits(amount / scale, decimals)} ${symbol}`;
}

/** @param {number} nanoseconds */
export function time(nanoseconds) {
  return spell(nanoseconds, "nanoseconds");
}

/** Never rounds something to nothing, or a part to the whole. @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${digits(100 * (share < 1 - 1e-12 ? Math.min(share, 0.999) : share), 1)}%`;
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${digits(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}
