// A thread that owns the channel to the agent, so that an interrupt is heard while the main thread
// spins. Only the inspector can stop such a thread and leave its heap intact.
import { Session } from "node:inspector";
import { Socket } from "node:net";
import { parentPort } from "node:worker_threads";

import { type Frame, INTERRUPT, RESULT, RUN } from "./frames";

const HEADER_BYTES = 12;
/** How long the main thread has to notice an interrupt by itself. */
const PATIENCE_MS = 5;

const agent = new Socket({ fd: 3 });
/** The run that has no result yet. */
let running: number | undefined;
/** The last run that was asked to stop. */
let stopping: number | undefined;
/** Holds a result back while a termination is under way, which must not hit the next run. */
let terminating = Promise.resolve();

function terminate(): Promise<void> {
  return new Promise((resolve) => {
    const session = new Session();
    session.connectToMainThread();
    session.post("Runtime.terminateExecution", () => {
      session.disconnect();
      resolve();
    });
  });
}

async function stop(frame: Frame): Promise<void> {
  if (stopping === frame.id) return;
  stopping = frame.id;
  // A termination may cut the kernel's own code short, so each try leaves that more time.
  for (let patience = PATIENCE_MS; running === frame.id; patience *= 2) {
    parentPort?.postMessage(frame);
    await new Promise((resolve) => setTimeout(resolve, patience));
    if (running === frame.id) await (terminating = terminate());
  }
}

function fromAgent(frame: Frame): void {
  if (frame.type === RUN) running = frame.id;
  if (frame.type === INTERRUPT) void stop(frame);
  else parentPort?.postMessage(frame);
}

function toAgent({ type, id, payload }: Frame): void {
  const header = new Uint32Array([payload.length, type, id]);
  agent.write(Buffer.concat([new Uint8Array(header.buffer), payload]));
}

parentPort?.on("message", (frame: Frame) => {
  if (frame.type === INTERRUPT) {
    void stop(frame);
    return;
  }
  if (frame.type === RESULT) running = undefined;
  void terminating.then(() => {
    toAgent(frame);
  });
});

let pieces: Buffer[] = [];
let have = 0;
let needed = HEADER_BYTES;
agent.on("data", (piece: Buffer) => {
  pieces.push(piece);
  have += piece.length;
  if (have < needed) return;
  let rest = Buffer.concat(pieces);
  for (;;) {
    needed = HEADER_BYTES + (rest.length >= HEADER_BYTES ? rest.readUInt32LE(0) : 0);
    if (rest.length < needed) break;
    const payload = new Uint8Array(rest.subarray(HEADER_BYTES, needed));
    fromAgent({ type: rest.readUInt32LE(4), id: rest.readUInt32LE(8), payload });
    rest = rest.subarray(needed);
  }
  pieces = [rest];
  have = rest.length;
});
