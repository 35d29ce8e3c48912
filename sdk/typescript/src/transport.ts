/** Carries whole messages to a server. It keeps Node alive only while it is held. */
export interface Transport {
  /** Throws a `ClocheError` if the message is larger than the server reads. */
  send(message: Buffer): void;
  /** Whether the server takes a request's `traceparent`. */
  readonly takesTraces?: boolean;
  hold(held: boolean): void;
  /** Gives up on a server that has sent something unreadable. `onEnd` follows. */
  end(): void;
}

export interface Receiver {
  onMessage(message: string): void;
  onEnd(reason: string): void;
}
