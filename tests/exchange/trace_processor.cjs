// Runs the trace processor of Perfetto's page, which expects to be a web worker. Its argument is the folder of
// engine_bundle.js. Requests come from stdin, and the replies go to stdout.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const load = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

class XMLHttpRequest {
  open(_method, name) {
    this.response = load(name);
  }
  send() {}
}

const worker = { XMLHttpRequest, WorkerGlobalScope: class {}, location: { href: "" }, Uint8Array, setTimeout };
Object.assign(worker, { self: worker, console: new console.Console(process.stderr), TextDecoder, performance, crypto });
vm.runInNewContext(load("engine_bundle.js").toString(), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
setTimeout(() => port.onmessage({ data: fs.readFileSync(0) }));
