import { setTag } from "../lazy";
import { inspectAs } from "../node/inspect";
import { defineHandler, Event, EventTarget } from "./events";

const reasons = new WeakMap<AbortSignal, unknown>();

function abort(
  signal: AbortSignal,
  reason: unknown = new DOMException("This operation was aborted", "AbortError"),
): AbortSignal {
  if (!reasons.has(signal)) {
    reasons.set(signal, reason);
    signal.dispatchEvent(new Event("abort"));
  }
  return signal;
}

export class AbortSignal extends EventTarget {
  static abort(reason?: unknown): AbortSignal {
    return abort(new AbortSignal(), reason);
  }

  static timeout(ms: number): AbortSignal {
    const signal = new AbortSignal();
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    setTimeout(abort, ms, signal, reason).unref();
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason));
    }
    return signal;
  }

  get aborted(): boolean {
    return reasons.has(this);
  }

  get reason(): unknown {
    return reasons.get(this);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }
}
defineHandler(AbortSignal, "abort");
setTag(AbortSignal, "AbortSignal");
inspectAs(AbortSignal, ["aborted"]);

export class AbortController {
  readonly #signal = new AbortSignal();

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}
setTag(AbortController, "AbortController");
inspectAs(AbortController, ["signal"]);
