// Events of the DOM, with no tree for them to travel through.
import { nextTick } from "../host/loop";
import { setTag } from "../lazy";
import { inspectAs } from "../node/inspect";

interface EventInit {
  bubbles?: boolean;
  cancelable?: boolean;
  composed?: boolean;
}

type Handler = ((event: Event) => unknown) | { handleEvent(event: Event): unknown };
type Options = boolean | { once?: boolean; capture?: boolean; signal?: AbortSignal };

interface Listener {
  handler: Handler;
  capture: boolean;
  once: boolean;
  removed: boolean;
}

const stopped = new WeakSet<Event>();

export class Event {
  readonly bubbles: boolean;
  readonly cancelable: boolean;
  readonly composed: boolean;
  readonly timeStamp = performance.now();
  readonly isTrusted = false;
  defaultPrevented = false;
  cancelBubble = false;
  target: EventTarget | null = null;
  currentTarget: EventTarget | null = null;

  constructor(
    readonly type: string,
    { bubbles = false, cancelable = false, composed = false }: EventInit = {},
  ) {
    this.bubbles = bubbles;
    this.cancelable = cancelable;
    this.composed = composed;
  }

  preventDefault(): void {
    this.defaultPrevented = this.cancelable;
  }

  stopPropagation(): void {
    this.cancelBubble = true;
  }

  stopImmediatePropagation(): void {
    stopped.add(this);
  }
}
setTag(Event, "Event");
inspectAs(Event, ["type", "defaultPrevented", "cancelable", "timeStamp"]);

export class CustomEvent extends Event {
  readonly detail: unknown;

  constructor(type: string, init?: EventInit & { detail?: unknown }) {
    super(type, init);
    this.detail = init?.detail ?? null;
  }
}

const settingsOf = (options: Options = {}) =>
  typeof options === "boolean" ? { capture: options } : options;

export class EventTarget {
  readonly #listeners = new Map<string, Listener[]>();

  #find(type: string, handler: Handler, capture: boolean): Listener | undefined {
    return this.#listeners
      .get(type)
      ?.find((each) => each.handler === handler && each.capture === capture);
  }

  addEventListener(type: string, handler: Handler | null, options?: Options): void {
    const { capture = false, once = false, signal } = settingsOf(options);
    if (!handler || signal?.aborted || this.#find(type, handler, capture)) return;
    this.#listeners.set(type, [
      ...(this.#listeners.get(type) ?? []),
      { handler, capture, once, removed: false },
    ]);
    signal?.addEventListener("abort", () => {
      this.removeEventListener(type, handler, capture);
    });
  }

  removeEventListener(type: string, handler: Handler, options?: Options): void {
    const listener = this.#find(type, handler, settingsOf(options).capture ?? false);
    if (!listener) return;
    listener.removed = true;
    this.#listeners.set(type, this.#listeners.get(type)?.filter((each) => each !== listener) ?? []);
  }

  dispatchEvent(event: Event): boolean {
    event.target = event.currentTarget = this;
    for (const { handler, capture, once, removed } of this.#listeners.get(event.type) ?? []) {
      if (removed || stopped.has(event)) continue;
      if (once) this.removeEventListener(event.type, handler, capture);
      try {
        if (typeof handler === "function") handler.call(this, event);
        else handler.handleEvent(event);
      } catch (error) {
        nextTick(() => {
          throw error;
        });
      }
    }
    event.currentTarget = null;
    stopped.delete(event);
    return !event.defaultPrevented;
  }
}
setTag(EventTarget, "EventTarget");

/** Gives a class the property `on<type>`, which holds one listener. */
export function defineHandler(owner: { prototype: EventTarget }, type: string): void {
  const handlers = new WeakMap<EventTarget, Handler | null>();
  Object.defineProperty(owner.prototype, `on${type}`, {
    configurable: true,
    get(this: EventTarget) {
      return handlers.get(this) ?? null;
    },
    set(this: EventTarget, handler: Handler | null) {
      const earlier = handlers.get(this);
      if (earlier) this.removeEventListener(type, earlier);
      handlers.set(this, handler);
      this.addEventListener(type, handler);
    },
  });
}
