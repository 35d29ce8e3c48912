// `process.stdin`. It asks the host for input without blocking, so timers go on meanwhile.
import { Readable } from "node:stream";

import { type Call, startCall } from "./calls";

const CHUNK_BYTES = 65536;

export function openStdin(): Readable {
  let call: Call | undefined;
  const stream = new Readable({
    read() {
      call = startCall("stdin", CHUNK_BYTES, (ok, data) => {
        stream.push(ok && (data as Uint8Array).length > 0 ? Buffer.from(data as Uint8Array) : null);
      });
      call.awaited = stream.readableFlowing !== false || stream.listenerCount("readable") > 0;
    },
  });
  // As in Node, input that is paused does not keep the program alive.
  const awaiting = (awaited: boolean) => () => {
    if (call) call.awaited = awaited;
    return stream;
  };
  stream.on("pause", awaiting(false)).on("close", awaiting(false)).on("resume", awaiting(true));
  return Object.assign(stream, { fd: 0, ref: awaiting(true), unref: awaiting(false) });
}
