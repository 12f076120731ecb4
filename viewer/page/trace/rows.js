// Names the rows, and filters them.

/**
 * @typedef {{process: number, rank: number | null, pid: number, program: string, host: string, name: string,
 *   thread?: number, gpu?: number, stream?: number, is_helper: boolean}} Row
 */

/** Short enough for the margin. @param {Row[]} rows */
export function rowNames(rows) {
  const isAlone = rows.every((row) => row.process === rows[0].process && row.rank === null);
  return rows.map((row) => {
    const owner = isAlone ? "" : row.rank === null ? `${row.program} ${row.pid}` : `rank ${row.rank}`;
    const own = row.thread === undefined ? `GPU ${row.gpu} stream ${row.stream}` : `thread ${row.thread}`;
    return { owner, own, whole: row.thread === 0 && owner ? owner : `${owner} ${own}`.trim() };
  });
}

/** A bare number or range is a rank. @param {string} term @returns {(row: Row, name: string) => boolean} */
function testOf(term) {
  const parts = term.matchAll(/(?:(rank|thread|gpu|stream|pid)s?\s*)?(\d+)(?:-(\d+))?(?!\S)|\S+/g);
  /** @type {((row: Row, name: string) => boolean)[]} */
  const tests = [...parts].map(([word, key = "rank", first, last = first]) => {
    if (word === "all") return () => true;
    if (first === undefined) return (row, name) => `${name} ${row.name} ${row.host}`.toLowerCase().includes(word);
    return (row) => {
      const number = row[/** @type {"rank"} */ (key)] ?? -1;
      return number >= Number(first) && number <= Number(last);
    };
  });
  return (row, name) => tests.every((test) => test(row, name));
}

/**
 * Commas part alternatives, and all words of one must fit. Without a filter, idle helpers are left out.
 * @param {Row[]} rows @param {{owner: string, own: string}[]} names @param {string} filter
 */
export function filterRows(rows, names, filter) {
  const terms = filter.toLowerCase().split(",");
  const tests = terms.filter((term) => term.trim()).map(testOf);
  return [...rows.keys()].filter((id) =>
    tests.length ? tests.some((test) => test(rows[id], `${names[id].owner} ${names[id].own}`)) : !rows[id].is_helper,
  );
}
