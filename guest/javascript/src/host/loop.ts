// The event loop, with Node's phases: timers, then I/O, then immediates, and after every callback
// the ticks and then the microtasks.
import { checkFunction, nodeError } from "../errors";
import { deliverAnswers, dropCalls, hasAwaitedCalls, hasOpenCalls } from "./calls";
import { Queue } from "./queue";
import {
  dropTimers,
  hasTimers,
  nextDeadline,
  runImmediates,
  runTimers,
  setImmediate,
} from "./timers";

const ticks = new Queue<() => unknown>();
const completions = new Queue<() => void>();

export function nextTick(callback: unknown, ...args: unknown[]): void {
  checkFunction(callback, "callback");
  ticks.push(native.bindContext(args.length > 0 ? () => callback(...args) : callback));
  native.markBusy();
}

/** Calls back as if from a file operation, which takes Node more than one turn of its loop. */
export function afterIo(callback: () => void): void {
  setImmediate(() => {
    completions.push(native.bindContext(callback));
  });
}

function unhandled(reason: unknown): unknown {
  if (typeof reason === "object" && reason !== null && "stack" in reason) return reason;
  const message =
    "This error originated either by throwing inside of an async function without a catch block, " +
    "or by rejecting a promise which was not handled with .catch(). The promise rejected with the " +
    `reason "${process.getBuiltinModule("util").format("%s", reason)}".`;
  const error = nodeError(Error, "ERR_UNHANDLED_REJECTION", message);
  return Object.defineProperty(error, "name", { value: "UnhandledPromiseRejection" });
}

function reportRejections(): void {
  for (const promise of native.rejections.splice(0)) {
    const [, reason, handled] = native.promiseDetails(promise);
    if (!handled && !process.emit("unhandledRejection", reason, promise)) {
      ticks.push(() => {
        throw unhandled(reason);
      });
    }
  }
}

function drain(): void {
  for (;;) {
    for (let tick = ticks.shift(); tick; tick = ticks.shift()) tick();
    native.runMicrotasks();
    if (ticks.size > 0) continue;
    if (native.rejections.length === 0) return;
    reportRejections();
  }
}

export const isAlive = (): boolean => hasTimers() || completions.size > 0 || hasAwaitedCalls();

/** Runs until there is nothing left to wait for. After it has thrown, it may be run again. */
export function runLoop(): void {
  native.setContext(undefined);
  drain();
  for (let first = true; isAlive(); first = false) {
    runTimers(first, completions.size > 0, drain);
    if (!isAlive()) break;
    const deadline = completions.size > 0 ? 0 : nextDeadline();
    if (hasOpenCalls()) {
      native.waitUntil(deadline, true);
      deliverAnswers(drain);
    } else if (deadline > 0) {
      native.waitUntil(deadline, false);
    }
    for (let left = completions.size; left > 0; left--) {
      completions.shift()?.();
      drain();
    }
    runImmediates(drain);
  }
}

export function dropPendingWork(): void {
  native.setContext(undefined);
  ticks.clear();
  completions.clear();
  native.rejections.length = 0;
  dropTimers();
  dropCalls();
}
