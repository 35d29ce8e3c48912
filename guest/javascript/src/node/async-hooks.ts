// `AsyncLocalStorage`. The engine carries one context along; here it maps each storage to its store.
import type { Callback } from "../errors";

type Context = Map<object, unknown> | undefined;

const current = () => native.getContext() as Context;

function runIn(context: Context, task: Callback, self: unknown, args: unknown[]): unknown {
  const outer = current();
  native.setContext(context);
  try {
    return task.apply(self, args);
  } finally {
    native.setContext(outer);
  }
}

export class AsyncResource {
  readonly #context = current();

  static bind(task: Callback): Callback {
    return new AsyncResource().bind(task);
  }

  runInAsyncScope(task: Callback, self?: unknown, ...args: unknown[]): unknown {
    return runIn(this.#context, task, self, args);
  }

  bind(task: Callback): Callback {
    const context = this.#context;
    return function (this: unknown, ...args) {
      return runIn(context, task, this, args);
    };
  }
}

export class AsyncLocalStorage {
  static bind = (task: Callback) => AsyncResource.bind(task);
  static snapshot = () => AsyncResource.bind((task, ...args) => (task as Callback)(...args));

  getStore(): unknown {
    return current()?.get(this);
  }

  run(store: unknown, task: Callback, ...args: unknown[]): unknown {
    return runIn(new Map(current()).set(this, store), task, undefined, args);
  }

  exit(task: Callback, ...args: unknown[]): unknown {
    return this.run(undefined, task, ...args);
  }

  enterWith(store: unknown): void {
    native.setContext(new Map(current()).set(this, store));
  }

  disable(): void {
    current()?.delete(this);
  }
}
