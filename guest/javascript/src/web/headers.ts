import type { InspectOptions } from "node:util";

import { setTag } from "../lazy";
import { inspect } from "../node/inspect";
import { Pairs } from "./pairs";

export type HeadersInit = Iterable<unknown[]> | Record<string, unknown>;

export class Headers extends Pairs<string> {
  constructor(init: HeadersInit = []) {
    super();
    for (const [name, value] of Symbol.iterator in init ? init : Object.entries(init))
      this.append(name, value);
  }

  protected key(name: unknown): string {
    const text = String(name);
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(text))
      throw new TypeError(`Headers.append: "${text}" is an invalid header name.`);
    return text.toLowerCase();
  }

  protected convert(value: unknown): string {
    const text = String(value).trim();
    if (/[\0\r\n]/.test(text))
      throw new TypeError(`Headers.append: "${text}" is an invalid header value.`);
    return text;
  }

  get(name: unknown): string | null {
    return this.has(name) ? this.all(name).join(", ") : null;
  }

  getSetCookie(): string[] {
    return this.all("set-cookie");
  }

  override entries(): IteratorObject<[string, string]> {
    const names = [...new Set(super.entries().map(([name]) => name))].sort();
    const valuesOf = (name: string) =>
      name === "set-cookie" ? this.all(name) : [this.all(name).join(", ")];
    return names
      .flatMap((name) => valuesOf(name).map((value): [string, string] => [name, value]))
      .values();
  }

  [inspect.custom](_: number, options: InspectOptions): string {
    return `Headers ${inspect(Object.fromEntries(this), options)}`;
  }
}
setTag(Headers, "Headers");
