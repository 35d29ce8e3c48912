// V8's messages for JSON that cannot be read or written. They are worked out after the engine fails.

const CONTEXT = 10;

class Fault extends Error {}

/** Reads JSON only to find its first fault. */
class Checker {
  #at = 0;

  constructor(private readonly text: string) {}

  #take(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    if (!pattern.test(this.text)) return false;
    this.#at = pattern.lastIndex;
    return true;
  }

  #fail(what: string): never {
    const lines = this.text.slice(0, this.#at).split("\n");
    const column = lines[lines.length - 1].length + 1;
    throw new Fault(
      `${what} JSON at position ${String(this.#at)} (line ${String(lines.length)} column ${String(column)})`,
    );
  }

  #expect(pattern: RegExp, what: string): void {
    if (!this.#take(pattern)) this.#fail(`${what} in`);
  }

  #unexpected(): never {
    const { text } = this;
    const at = this.#at;
    if (at >= text.length) throw new Fault("Unexpected end of JSON input");
    if (["undefined", "NaN", "Infinity", "[object Object]"].includes(text))
      throw new Fault(`"${text}" is not valid JSON`);
    if (/[\d"-]/.test(text[at]))
      this.#fail(`Unexpected ${text[at] === '"' ? "string" : "number"} in`);
    let shown = `"${text}"`;
    if (text.length > 2 * CONTEXT) {
      const part = `"${text.slice(Math.max(0, at - CONTEXT), at + CONTEXT)}"`;
      shown = (at < CONTEXT ? "" : "...") + part + (at < text.length - CONTEXT ? "..." : "");
    }
    throw new Fault(`Unexpected token '${text[at]}', ${shown} is not valid JSON`);
  }

  #space(): void {
    this.#take(/[ \t\r\n]*/y);
  }

  #restOfString(): void {
    while (this.#take(/[ !#-[\]-\uffff]+|\\["\\/bfnrt]|\\u[\da-fA-F]{4}/y));
    if (this.#take(/"/y)) return;
    if (this.#at === this.text.length) this.#fail("Unterminated string in");
    if (this.#take(/\\u[\da-fA-F]*/y)) this.#fail("Bad Unicode escape in");
    if (!this.#take(/\\/y)) this.#fail("Bad control character in string literal in");
    if (this.#at === this.text.length) this.#unexpected();
    this.#fail("Bad escaped character in");
  }

  #number(): void {
    this.#take(/-/y);
    if (this.#take(/0(?=\d)/y)) this.#unexpected();
    this.#expect(/\d+/y, "No number after minus sign");
    if (this.#take(/\./y)) this.#expect(/\d+/y, "Unterminated fractional number");
    if (this.#take(/[eE][+-]?/y)) this.#expect(/\d+/y, "Exponent part is missing a number");
  }

  #restOfObject(): void {
    if (this.#take(/\}/y)) return;
    let wanted = "Expected property name or '}'";
    do {
      this.#space();
      this.#expect(/"/y, wanted);
      wanted = "Expected double-quoted property name";
      this.#restOfString();
      this.#space();
      this.#expect(/:/y, "Expected ':' after property name");
      this.#value();
    } while (this.#take(/,/y));
    this.#expect(/\}/y, "Expected ',' or '}' after property value");
  }

  #restOfArray(): void {
    if (this.#take(/\]/y)) return;
    do this.#value();
    while (this.#take(/,/y));
    this.#expect(/\]/y, "Expected ',' or ']' after array element");
  }

  #value(): void {
    this.#space();
    if (this.#take(/"/y)) this.#restOfString();
    else if (this.#take(/\{[ \t\r\n]*/y)) this.#restOfObject();
    else if (this.#take(/\[[ \t\r\n]*/y)) this.#restOfArray();
    else if (this.#take(/(?=[\d-])/y)) this.#number();
    else if (!this.#take(/true|false|null/y)) {
      this.#take(/t(ru?)?|f(a(ls?)?)?|n(ul?)?/y);
      this.#unexpected();
    }
    this.#space();
  }

  check(): void {
    this.#value();
    if (this.#at < this.text.length) this.#fail("Unexpected non-whitespace character after");
  }
}

export function describeBadJson(text: string): string | undefined {
  try {
    new Checker(text).check();
  } catch (error) {
    if (error instanceof Fault) return error.message;
  }
  return undefined;
}

type Step = [key: string, value: object];

function findCircle(path: Step[], seen: Set<object>): Step[] | undefined {
  const [, object] = path[path.length - 1];
  seen.add(object);
  for (const [name, value] of Object.entries(object) as [string, unknown][]) {
    if (typeof value !== "object" || value === null || "toJSON" in value) continue;
    const step: Step = [Array.isArray(object) ? `index ${name}` : `property '${name}'`, value];
    const start = path.findIndex(([, above]) => above === value);
    if (start >= 0) return [...path.slice(start), step];
    const circle = seen.has(value) ? undefined : findCircle([...path, step], seen);
    if (circle) return circle;
  }
  return undefined;
}

export function describeCircle(root: object): string {
  const head = "Converting circular structure to JSON";
  const circle = findCircle([["", root]], new Set());
  if (!circle) return head;
  const kind = ([, value]: Step) =>
    `object with constructor '${(value.constructor as { name: string } | undefined)?.name ?? "Object"}'`;
  const middle = circle.slice(1, -1).map((step) => `|     ${step[0]} -> ${kind(step)}`);
  if (middle.length > 2) middle.splice(1, middle.length - 2, "|     ...");
  const last = `--- ${circle[circle.length - 1][0]} closes the circle`;
  return [head, `--> starting at ${kind(circle[0])}`, ...middle, last].join("\n    ");
}
