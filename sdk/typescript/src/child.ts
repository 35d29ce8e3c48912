// A `cloche rpc` process on this machine.
import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";

import { ClocheError } from "./errors.js";
import { cureForNoProgram, findProgram } from "./program.js";
import type { Receiver, Transport } from "./transport.js";

const MAX_LINE_BYTES = 256 * 2 ** 20;
const KEPT_STDERR = 2000;

/** With `logs`, what it writes to its standard error also goes to ours. */
export function startChild({ onMessage, onEnd }: Receiver, logs = false): Transport {
  // Detached, so that Ctrl-C is this program's to handle. The server ends when its input does.
  const child = spawn(findProgram() ?? "cloche", ["rpc"], { detached: true });
  let stderr = "";
  child.on("error", (error) => {
    onEnd(`cannot start Cloche (${error.message}); ${cureForNoProgram()}`);
  });
  child.on("close", (status, signal) => {
    const how = signal ? `was killed by ${signal}` : `exited with status ${status}`;
    onEnd(`the Cloche server ${how}, and its sessions are gone\n${stderr}`.trim());
  });
  child.stdin.on("error", () => {}); // "close" follows, and knows more.
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-KEPT_STDERR);
    if (logs) process.stderr.write(text);
  });
  createInterface({ input: child.stdout }).on("line", onMessage);

  const pipes = [child.stdin, child.stdout, child.stderr] as unknown as Socket[];
  return {
    send(message) {
      if (message.length > MAX_LINE_BYTES) {
        throw new ClocheError("the message is larger than 256 MiB");
      }
      child.stdin.write(Buffer.concat([message, Buffer.from("\n")]));
    },
    // It has this program's environment, and without one of these it exports no span.
    takesTraces: Object.keys(process.env).some((name) => /^OTEL_(TRACES_EXPORTER|EXPORTER_OTLP_.*ENDPOINT)$/.test(name)),
    hold(held) {
      for (const handle of [child, ...pipes]) {
        if (held) handle.ref();
        else handle.unref();
      }
    },
    end: () => child.stdin.end(),
  };
}
