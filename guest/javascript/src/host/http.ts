// The host's HTTP service, which decides what may be reached.
import { withHint } from "../errors";
import { type Refusal, startCall } from "./calls";

export interface HttpRequest {
  method: string;
  url: string;
  headers: string[][];
  body: Uint8Array | null;
  /** How many the host may follow. */
  redirects: number;
}

export interface HttpAnswer {
  status: number;
  reason: string;
  url: string;
  headers: [string, string][];
  body: Uint8Array;
}

const CODES: Record<string, string | undefined> = {
  Denied: "EACCES",
  Timeout: "ETIMEDOUT",
  ConnectionError: "ECONNREFUSED",
  TooLarge: "EMSGSIZE",
};

/** Rejects with the signal's reason if it aborts. */
export function requestHttp(request: HttpRequest, signal: AbortSignal): Promise<HttpAnswer> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => {
      call.cancel();
      reject(signal.reason as Error);
    };
    const call = startCall("http", request, (ok, value) => {
      signal.removeEventListener("abort", abort);
      if (ok) {
        resolve(value as HttpAnswer);
      } else {
        const { name, message, hint } = value as Refusal;
        reject(withHint(Object.assign(new Error(message), { code: CODES[name] ?? name }), hint));
      }
    });
    signal.addEventListener("abort", abort);
  });
}
