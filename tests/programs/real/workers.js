// Compiled loops, garbage, worker threads, the thread pool, timers, and both kinds of fault that V8 recovers from.
const { pbkdf2 } = require("node:crypto");
const { once } = require("node:events");
const { setTimeout } = require("node:timers/promises");
const { promisify } = require("node:util");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

function churn(seed) {
  let sum = seed;
  for (let round = 0; round < 60; round++) {
    const cells = Array.from({ length: 30000 }, (_, index) => ({ value: Math.imul(index, sum) }));
    sum = cells.reduce((total, cell) => (total * 31 + cell.value) | 0, round);
  }
  return sum;
}

function errorOf(action) {
  try {
    action();
  } catch (error) {
    return error.name;
  }
}

// (module (memory 1) (func (export "load") (param i32) (result i32) (i32.load (local.get 0))))
// V8 leaves its bounds check to a SIGSEGV handler.
const LOADER = "0061736d01000000 01060160017f017f 03020100 0503010001 070801046c6f61640000 0a0901070020002802000b";

async function main() {
  const results = [1, 2].map((seed) => once(new Worker(__filename, { workerData: seed }), "message"));
  const key = promisify(pbkdf2)("word", "salt", 200000, 8, "sha256");
  const compiled = new WebAssembly.Module(Buffer.from(LOADER.replaceAll(" ", ""), "hex"));
  const { load } = new WebAssembly.Instance(compiled).exports;
  const descend = () => descend() + 1;
  console.log(churn(0), errorOf(descend), errorOf(() => load(1 << 20)));
  console.log(await Promise.all(results), (await key).toString("hex"), await setTimeout(20, "woke"));
}

if (isMainThread) main();
else parentPort.postMessage(churn(workerData));
