// The main thread's end of the channel.
import { join } from "node:path";
import { Worker } from "node:worker_threads";

import type { Frame } from "./frames";

const worker = new Worker(join(__dirname, "channel.cjs"), { execArgv: [], env: {} });

export function send(type: number, id: number, payload: Uint8Array = new Uint8Array()): void {
  worker.postMessage({ type, id, payload } satisfies Frame);
}

export function onFrame(take: (frame: Frame) => void): void {
  worker.on("message", take);
}

/** Whether waiting for the host keeps the event loop from being idle. */
export function keepAlive(wanted: boolean): void {
  if (wanted) worker.ref();
  else worker.unref();
}
