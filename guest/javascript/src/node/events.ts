// The `events` package, with what Node has gained since.
import EventEmitter from "npm:events";

import { AbortError, type Callback, nodeError } from "../errors";
import { Queue } from "../host/queue";
import { inspect } from "./inspect";

type Source = EventEmitter | EventTarget;
interface Options {
  signal?: AbortSignal;
  close?: string[];
}

const errorMonitor = Symbol("events.errorMonitor");
const captureRejectionSymbol = Symbol.for("nodejs.rejection");
const shapeMode = Symbol("shapeMode");
const capture = Symbol("kCapture");

type Emitter = EventEmitter & { [capture]?: boolean; [captureRejectionSymbol]?: Callback };

const plainInit = Reflect.get(EventEmitter, "init") as (this: Emitter) => void;
const plainEmit = Reflect.get(EventEmitter.prototype, "emit") as (
  this: Emitter,
  ...args: unknown[]
) => boolean;

function init(this: Emitter, options?: { captureRejections?: boolean }): void {
  plainInit.call(this);
  Object.assign(this, { [shapeMode]: false, [capture]: Boolean(options?.captureRejections) });
}

function emitCapturing(emitter: Emitter, name: string | symbol, args: unknown[]): boolean {
  const listeners = emitter.rawListeners(name) as Callback[];
  for (const listener of listeners) {
    Promise.resolve(listener.apply(emitter, args)).catch((error: unknown) => {
      process.nextTick(() => {
        if (emitter[captureRejectionSymbol]) emitter[captureRejectionSymbol](error, name, ...args);
        else emitter.emit("error", error);
      });
    });
  }
  return listeners.length > 0;
}

EventEmitter.prototype.emit = function emit(
  this: Emitter,
  name: string | symbol,
  ...args: unknown[]
) {
  if (name === "error") {
    plainEmit.call(this, errorMonitor, ...args);
    if (this.listenerCount(name) === 0 && !(args[0] instanceof Error)) {
      throw nodeError(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${inspect(args[0])})`);
    }
  } else if (this[capture]) {
    return emitCapturing(this, name, args);
  }
  return plainEmit.call(this, name, ...args);
};

/** Listens to each event of `handlers`, and for the abort. Returns what stops that. */
function listen(
  source: Source,
  handlers: Map<string, Callback>,
  fail: (error: Error) => void,
  signal?: AbortSignal,
): () => void {
  if (signal?.aborted) throw new AbortError(signal);
  const onAbort = () => {
    if (signal) fail(new AbortError(signal));
  };
  if ("on" in source && !handlers.has("error")) handlers.set("error", fail as Callback);
  for (const [name, handler] of handlers) {
    if ("on" in source) source.on(name, handler);
    else source.addEventListener(name, handler);
  }
  signal?.addEventListener("abort", onAbort);
  return () => {
    for (const [name, handler] of handlers) {
      if ("on" in source) source.removeListener(name, handler);
      else source.removeEventListener(name, handler);
    }
    signal?.removeEventListener("abort", onAbort);
  };
}

async function once(source: Source, name: string, options?: Options): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    const succeed = (...args: unknown[]) => {
      stop();
      resolve(args);
    };
    const fail = (error: Error) => {
      stop();
      reject(error);
    };
    const stop = listen(source, new Map([[name, succeed]]), fail, options?.signal);
  });
}

function on(source: Source, name: string, options?: Options): AsyncGenerator<unknown[]> {
  const events = new Queue<unknown[]>();
  let ending: { error?: Error } | undefined;
  let wake: (() => void) | undefined;
  const end = (error?: Error) => {
    stop();
    ending = { error };
    wake?.();
  };
  const handlers = new Map<string, Callback>(
    options?.close?.map((each) => [
      each,
      () => {
        end();
      },
    ]),
  );
  handlers.set(name, (...args) => {
    events.push(args);
    wake?.();
  });
  const stop = listen(source, handlers, end, options?.signal);
  return (async function* () {
    try {
      for (let event = events.shift(); event ?? !ending; event = events.shift()) {
        if (event) yield event;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
      if (ending?.error) throw ending.error;
    } finally {
      stop();
    }
  })();
}

export default Object.assign(EventEmitter, {
  init,
  once,
  on,
  errorMonitor,
  captureRejectionSymbol,
  getEventListeners: (emitter: EventEmitter, name: string) => emitter.listeners(name),
  getMaxListeners: (emitter: EventEmitter) => emitter.getMaxListeners(),
  setMaxListeners(count: number, ...sources: Source[]) {
    if (sources.length === 0) EventEmitter.defaultMaxListeners = count;
    for (const source of sources) if ("on" in source) source.setMaxListeners(count);
  },
  addAbortListener(signal: AbortSignal, listener: () => void) {
    if (signal.aborted) queueMicrotask(listener);
    else signal.addEventListener("abort", listener, { once: true });
    return {
      [Symbol.dispose]() {
        signal.removeEventListener("abort", listener);
      },
    };
  },
});
