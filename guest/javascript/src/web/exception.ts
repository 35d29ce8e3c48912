import { defineHidden, setTag } from "../lazy";

const CODES: Record<string, number | undefined> = {
  IndexSizeError: 1,
  InvalidCharacterError: 5,
  NotFoundError: 8,
  NotSupportedError: 9,
  InvalidStateError: 11,
  SyntaxError: 12,
  InvalidAccessError: 15,
  TypeMismatchError: 17,
  SecurityError: 18,
  NetworkError: 19,
  AbortError: 20,
  QuotaExceededError: 22,
  TimeoutError: 23,
  DataCloneError: 25,
};

export class DOMException extends Error {
  constructor(message = "", options: string | { name?: string; cause?: unknown } = "Error") {
    super(message, typeof options === "object" ? options : undefined);
    const name = typeof options === "object" ? (options.name ?? "Error") : options;
    defineHidden(this, { name });
  }

  get code(): number {
    return CODES[this.name] ?? 0;
  }
}
setTag(DOMException, "DOMException");
