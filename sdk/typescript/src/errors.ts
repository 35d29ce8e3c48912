/** Misuse, or a fault in setting up. What a guest did is a `Result`, never an exception. */
export class ClocheError extends Error {
  override readonly name = "ClocheError";

  /** `code` is the errno behind the failure, such as "ENOENT", if there is one. */
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}
