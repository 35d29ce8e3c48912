// Work that a cell has left on the event loop. A cell is over when there is none, as a program is.
import { syncBuiltinESMExports } from "node:module";
import { Server } from "node:net";
import timers from "node:timers";
import promises from "node:timers/promises";

import { process } from "./process";

interface Handle {
  unref?(): unknown;
}

const SWEEP_EVERY = 4096;
/** How to cancel each timer that this run has started. */
const started = new Map<object, () => void>();
let sweepAt = SWEEP_EVERY;
let inCell = false;

function remember(timer: object, cancel: () => void): void {
  if (started.size >= sweepAt) {
    for (const known of started.keys()) if (Reflect.get(known, "_destroyed")) started.delete(known);
    sweepAt = 2 * started.size + SWEEP_EVERY;
  }
  started.set(timer, cancel);
}

for (const name of ["Timeout", "Interval", "Immediate"] as const) {
  const clear = timers[`clear${name}`] as (timer: object) => void;
  const tracked = new Proxy(timers[`set${name}`], {
    apply(start, self, args) {
      const timer = Reflect.apply(start, self, args) as object;
      remember(timer, clear.bind(null, timer));
      return timer;
    },
  });
  for (const owner of [timers, globalThis]) Reflect.set(owner, `set${name}`, tracked);
}

promises.setTimeout = new Proxy(promises.setTimeout, {
  apply(sleep, _self, [delay, value, options]: [number?, unknown?, object?]) {
    return options ? sleep(delay, value, options) : new Promise((wake) => timers.setTimeout(wake, delay, value));
  },
});
syncBuiltinESMExports();

// A server that a cell starts is for later cells to use, so it does not keep that cell from ending.
Reflect.set(
  Server.prototype,
  "listen",
  new Proxy(Reflect.get(Server.prototype, "listen") as Server["listen"], {
    apply: (listen, server: Server, args): unknown => Reflect.apply(listen, inCell ? server.unref() : server, args),
  }),
);

export function beginWork(isCell: boolean): void {
  inCell = isCell;
  started.clear();
}

/** After a run that failed or was stopped, so that the next one neither waits for it nor hears it. */
export function dropWork(): void {
  for (const cancel of started.values()) cancel();
  started.clear();
  const { _getActiveHandles: handles } = process as unknown as { _getActiveHandles: () => Handle[] };
  for (const handle of handles()) handle.unref?.();
}
