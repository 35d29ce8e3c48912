// `fetch`, over the host's HTTP service. A response has come whole by the time it resolves.
import { type HttpAnswer, requestHttp } from "../host/http";
import { setTag } from "../lazy";
import { inspectAs } from "../node/inspect";
import { Body } from "./body";
import { Headers, type HeadersInit } from "./headers";

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [101, 204, 205, 304];

interface RequestInit {
  method?: string;
  headers?: HeadersInit;
  body?: unknown;
  redirect?: string;
  signal?: AbortSignal | null;
}

function parseUrl(input: unknown): string {
  try {
    return new URL(String(input)).href;
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${String(input)}`, { cause });
  }
}

export class Request extends Body {
  readonly method: string;
  readonly url: string;
  readonly redirect: string;
  readonly signal: AbortSignal;

  constructor(input: unknown, given?: RequestInit | null) {
    const init = given ?? {};
    const base = input instanceof Request ? input : undefined;
    const body = init.body ?? base?.share() ?? null;
    super(body, init.headers ?? base?.headers);
    this.method = (init.method ?? base?.method ?? "GET").replace(
      /^(get|head|post|put|delete|options)$/i,
      (verb) => verb.toUpperCase(),
    );
    this.url = base?.url ?? parseUrl(input);
    this.redirect = init.redirect ?? base?.redirect ?? "follow";
    this.signal = init.signal ?? base?.signal ?? new AbortController().signal;
    if (body !== null && /^(GET|HEAD)$/.test(this.method))
      throw new TypeError("Request with GET/HEAD method cannot have body.");
  }

  clone(): Request {
    return new Request(this);
  }
}
setTag(Request, "Request");
inspectAs(Request, ["method", "url", "headers", "redirect", "signal"]);

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

export class Response extends Body {
  readonly status: number;
  readonly statusText: string;
  readonly type: string = "default";
  readonly url: string = "";
  readonly redirected: boolean = false;

  constructor(body?: unknown, { status = 200, statusText = "", headers }: ResponseInit = {}) {
    if (status < 200 || status > 599)
      throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    super(body, headers);
    this.status = status;
    this.statusText = statusText;
  }

  static json(data: unknown, init?: ResponseInit): Response {
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(data), { ...init, headers });
  }

  static redirect(url: unknown, status = 302): Response {
    return new Response(null, { status, headers: { location: parseUrl(url) } });
  }

  static error(): Response {
    return Object.assign(new Response(), { status: 0, type: "error" });
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    return Object.assign(new Response(this.share(), { headers: this.headers }), this);
  }
}
setTag(Response, "Response");
inspectAs(Response, [
  "status",
  "statusText",
  "headers",
  "bodyUsed",
  "ok",
  "redirected",
  "type",
  "url",
]);

function fromDataUrl(url: string): HttpAnswer {
  const [, type = "", base64, data = ""] = /^data:(.*?)(;base64)?,(.*)$/s.exec(url) ?? [];
  const body = Buffer.from(decodeURIComponent(data), base64 ? "base64" : "utf8");
  return {
    status: 200,
    reason: "OK",
    url,
    headers: [["content-type", type || "text/plain;charset=US-ASCII"]],
    body,
  };
}

async function send(request: Request, url: string): Promise<HttpAnswer> {
  const { method, headers, redirect, signal } = request;
  if (url.startsWith("data:")) return fromDataUrl(url);
  if (!headers.has("user-agent")) headers.set("user-agent", "node");
  if (!headers.has("accept")) headers.set("accept", "*/*");
  const bytes = await request.bytes();
  const body = bytes.length > 0 || /^(POST|PUT|PATCH)$/.test(method) ? bytes : null;
  const redirects = redirect === "follow" ? MAX_REDIRECTS : 0;
  const answer = await requestHttp({ method, url, headers: [...headers], body, redirects }, signal);
  if (redirect === "error" && REDIRECTS.includes(answer.status))
    throw new Error("unexpected redirect");
  return answer;
}

export async function fetch(input: unknown, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init);
  const url = request.url.replace(/#.*/s, "");
  // Made now, while the caller's lines are on the stack.
  const failure = new TypeError("fetch failed", { cause: undefined });
  const answer = await send(request, url).catch((cause: unknown) => {
    throw request.signal.aborted ? cause : Object.assign(failure, { cause });
  });
  const { status, reason, headers } = answer;
  const body = WITHOUT_BODY.includes(status) || request.method === "HEAD" ? null : answer.body;
  const fields = {
    status,
    statusText: reason,
    type: "basic",
    url: answer.url,
    redirected: parseUrl(answer.url) !== url,
  };
  return Object.assign(new Response(body, { headers }), fields);
}
