// Timers and immediates. host/loop.ts runs them.
//
// Timers fire in the order that they would on a machine that took no time between them, so that a
// slower engine or a busy host does not reorder a program's output. None fires early.
import { type Callback, checkFunction } from "../errors";
import { setTag } from "../lazy";
import { Queue } from "./queue";

/** Code that runs for longer than this does move the clock that orders timers. */
const MAX_LAG_MS = 25;
const MAX_DELAY_MS = 2 ** 31 - 1;

/** One run of a task. Cancelling it leaves it in its queue, without its `task`. */
interface Entry {
  task: Task | undefined;
  order: number;
  sequence: number;
  deadline: number;
  delay: number;
}

const heap: Entry[] = [];
const immediates = new Queue<Entry>();
const waiting = new Set<Task>();
const byNumber = new Map<number, Task>();
let referenced = 0;
let idealNow = 0;
let sequence = 0;

const before = (a: Entry, b: Entry) => (a.order - b.order || a.sequence - b.sequence) < 0;

function push(entry: Entry): void {
  let at = heap.length;
  for (; at > 0 && before(entry, heap[(at - 1) >> 1]); at = (at - 1) >> 1) {
    heap[at] = heap[(at - 1) >> 1];
  }
  heap[at] = entry;
}

function pop(): void {
  const last = heap.pop();
  if (!last || heap.length === 0) return;
  let at = 0;
  for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
    if (child + 1 < heap.length && before(heap[child + 1], heap[child])) child++;
    if (!before(heap[child], last)) break;
    heap[at] = heap[child];
  }
  heap[at] = last;
}

const run = Symbol("run");

class Task {
  #entry: Entry | undefined;
  #referenced = true;
  #number = 0;
  #closed = false;
  readonly #callback: Callback;
  readonly #args: unknown[];
  /** Zero for an immediate. */
  readonly #delay: number;
  readonly #repeats: boolean;

  constructor(callback: unknown, args: unknown[], delay: number, repeats: boolean) {
    checkFunction(callback, "callback");
    this.#callback = native.bindContext(callback);
    this.#args = args;
    this.#delay = delay;
    this.#repeats = repeats;
    this.refresh();
  }

  #withdraw(): void {
    if (!this.#entry) return;
    this.#entry.task = undefined;
    this.#entry = undefined;
    waiting.delete(this);
    byNumber.delete(this.#number);
    if (this.#referenced) referenced--;
  }

  #setReferenced(value: boolean): this {
    if (this.#entry) referenced += Number(value) - Number(this.#referenced);
    this.#referenced = value;
    return this;
  }

  refresh(): this {
    if (this.#closed) return this;
    this.#withdraw();
    const delay = this.#delay;
    const entry = { task: this, order: 0, sequence: ++sequence, deadline: 0, delay };
    if (delay === 0) {
      immediates.push(entry);
    } else {
      const now = native.now();
      idealNow = nextTimer() ? Math.max(idealNow, now - MAX_LAG_MS) : Math.floor(now);
      entry.order = idealNow + delay;
      entry.deadline = now + delay;
      push(entry);
    }
    this.#entry = entry;
    waiting.add(this);
    if (this.#number) byNumber.set(this.#number, this);
    if (this.#referenced) referenced++;
    native.markBusy();
    return this;
  }

  close(): this {
    this.#closed = true;
    this.#withdraw();
    return this;
  }

  ref(): this {
    return this.#setReferenced(true);
  }

  unref(): this {
    return this.#setReferenced(false);
  }

  hasRef(): boolean {
    return this.#referenced;
  }

  [run](): void {
    if (this.#repeats) this.refresh();
    else this.#withdraw();
    this.#callback(...this.#args);
  }

  [Symbol.toPrimitive](): number {
    this.#number ||= ++sequence;
    if (this.#entry) byNumber.set(this.#number, this);
    return this.#number;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

class Timeout extends Task {
  constructor(callback: unknown, delay: unknown, args: unknown[], repeats: boolean) {
    const ms = Math.trunc(Number(delay));
    super(callback, args, ms >= 1 && ms <= MAX_DELAY_MS ? ms : 1, repeats);
  }
}
setTag(Timeout, "Timeout");

class Immediate extends Task {}
setTag(Immediate, "Immediate");

export function setTimeout(callback: unknown, delay?: unknown, ...args: unknown[]): Task {
  return new Timeout(callback, delay, args, false);
}

export function setInterval(callback: unknown, delay?: unknown, ...args: unknown[]): Task {
  return new Timeout(callback, delay, args, true);
}

export function setImmediate(callback: unknown, ...args: unknown[]): Task {
  return new Immediate(callback, args, 0, false);
}

export function clearTimeout(timer: unknown): void {
  if (timer instanceof Task) timer.close();
  else if (typeof timer === "number" || typeof timer === "string")
    byNumber.get(Number(timer))?.close();
}

export { clearTimeout as clearImmediate, clearTimeout as clearInterval };

export function queueMicrotask(callback: unknown): void {
  checkFunction(callback, "callback");
  native.queueMicrotask(native.bindContext(callback));
}

function nextTimer(): Entry | undefined {
  while (heap.length > 0 && !heap[0].task) pop();
  return heap.at(0);
}

export const hasTimers = (): boolean => referenced > 0;

/** When there is next something to run, on the monotonic clock. */
export function nextDeadline(): number {
  return immediates.size > 0 ? 0 : (nextTimer()?.deadline ?? Infinity);
}

/**
 * Runs the timers that are due. Node takes a millisecond to enter its loop, so on the `first` turn
 * the shortest timers are.
 */
export function runTimers(first: boolean, ioIsReady: boolean, afterEach: () => void): void {
  if (heap.length === 0) return;
  const now = native.now();
  const latest = sequence;
  // Immediates and file operations are quick in Node, and come before a timer that is not overdue.
  const grace = ioIsReady || immediates.size > 0 ? 3 : 0;
  for (let entry = nextTimer(); entry && entry.sequence <= latest; entry = nextTimer()) {
    if (entry.deadline + grace > now && !(first && entry.delay === 1)) return;
    idealNow = Math.max(idealNow, entry.order);
    entry.task?.[run]();
    afterEach();
  }
}

export function runImmediates(afterEach: () => void): void {
  for (let left = immediates.size; left > 0; left--) {
    immediates.shift()?.task?.[run]();
    afterEach();
  }
}

export function dropTimers(): void {
  for (const task of waiting) task.close();
  heap.length = 0;
  immediates.clear();
  referenced = 0;
}
