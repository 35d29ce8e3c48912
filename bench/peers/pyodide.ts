// Pyodide in Node. A fresh one is loaded anew, since its memory snapshots are a private API.
import { once } from "node:events";
import { Worker } from "node:worker_threads";

import { loadPyodide, type PyodideAPI } from "pyodide";

import { expectStop, serve, type Session, step, STOP_AFTER_MS } from "./driver.js";

// Waits for the loop to start, and then raises SIGINT in it.
const INTERRUPTER = `
  const { parentPort, workerData: words } = require("node:worker_threads");
  parentPort.postMessage("ready");
  Atomics.wait(words, 1, 0);
  Atomics.wait(words, 1, 1, ${STOP_AFTER_MS});
  Atomics.store(words, 0, 2);`;

let printed = "";

function load(): Promise<PyodideAPI> {
  return loadPyodide({ stdout: (line) => (printed += line + "\n"), stderr: () => undefined });
}

async function open(): Promise<Session> {
  const pyodide = await load();
  pyodide.globals.set("step", step);
  return {
    cell: (code) => pyodide.runPython(code),
    echo(text) {
      pyodide.globals.set("text", text);
      return pyodide.runPython("text");
    },
    async prepareSpin() {
      const words = new Int32Array(new SharedArrayBuffer(8));
      pyodide.setInterruptBuffer(words);
      await once(new Worker(INTERRUPTER, { eval: true, workerData: words, execArgv: [] }), "message");
      return () => {
        Atomics.store(words, 1, 1);
        Atomics.notify(words, 1);
        expectStop(() => pyodide.runPython("while True: pass"), /KeyboardInterrupt/);
      };
    },
    close: () => undefined,
  };
}

let shared: PyodideAPI | undefined;

// Loading one for each program would take minutes, so they share one until a program fails.
async function output(program: string): Promise<string> {
  const pyodide = shared ?? (await load());
  shared = undefined;
  pyodide.runPython("import os, tempfile; os.chdir(tempfile.mkdtemp())");
  printed = "";
  await pyodide.runPythonAsync(program);
  shared = pyodide;
  return printed;
}

await serve({
  package: "pyodide",
  open,
  fresh: async (code) => (await load()).runPython(code),
  output,
});
