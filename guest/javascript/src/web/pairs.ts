/** What Headers and FormData share: an ordered list of names and values. */
export abstract class Pairs<Value> {
  #pairs: [string, Value][] = [];

  /** The name under which a pair is kept. It may throw. */
  protected abstract key(name: unknown): string;
  protected abstract convert(value: unknown, filename?: string): Value;

  protected all(name: unknown): Value[] {
    const key = this.key(name);
    return this.#pairs.filter(([each]) => each === key).map(([, value]) => value);
  }

  append(name: unknown, value: unknown, filename?: string): void {
    this.#pairs.push([this.key(name), this.convert(value, filename)]);
  }

  set(name: unknown, value: unknown, filename?: string): void {
    const pair: [string, Value] = [this.key(name), this.convert(value, filename)];
    const at = this.#pairs.findIndex(([each]) => each === pair[0]);
    this.delete(name);
    this.#pairs.splice(at < 0 ? this.#pairs.length : at, 0, pair);
  }

  delete(name: unknown): void {
    const key = this.key(name);
    this.#pairs = this.#pairs.filter(([each]) => each !== key);
  }

  has(name: unknown): boolean {
    return this.all(name).length > 0;
  }

  entries(): IteratorObject<[string, Value]> {
    return this.#pairs.map((pair): [string, Value] => [...pair]).values();
  }

  keys() {
    return this.entries().map(([name]) => name);
  }
  values() {
    return this.entries().map(([, value]) => value);
  }
  [Symbol.iterator]() {
    return this.entries();
  }

  forEach(visit: (value: Value, name: string, pairs: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }
}
