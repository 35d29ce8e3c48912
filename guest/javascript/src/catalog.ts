// Which unit holds each global and each of Node's modules. The build reads this too.

/** By unit, the exports that are globals. */
export const GLOBALS: Record<string, string[]> = {
  "host/timers": [
    "setTimeout", "setInterval", "setImmediate", "clearTimeout", "clearInterval", "clearImmediate", "queueMicrotask",
  ],
  "node/buffer": ["Buffer", "atob", "btoa"],
  "node/console": ["console"],
  "node/process": ["process"],
  "web/abort": ["AbortController", "AbortSignal"],
  "web/blob": ["Blob", "File"],
  "web/clone": ["structuredClone"],
  "web/crypto": ["crypto"],
  "web/encoding": ["TextEncoder", "TextDecoder"],
  "web/events": ["Event", "EventTarget", "CustomEvent"],
  "web/exception": ["DOMException"],
  "web/fetch": ["fetch", "Request", "Response"],
  "web/form-data": ["FormData"],
  "web/headers": ["Headers"],
  "web/messages": ["MessageChannel", "MessagePort", "MessageEvent"],
  "web/navigator": ["navigator"],
  "web/performance": ["performance", "PerformanceObserver"],
  "web/streams": [
    "ReadableStream", "WritableStream", "TransformStream", "ByteLengthQueuingStrategy", "CountQueuingStrategy",
    "TextEncoderStream", "TextDecoderStream", "CompressionStream", "DecompressionStream",
  ],
  "web/url": ["URL", "URLSearchParams"],
  "intl/index": ["Intl"],
  "language/atomics": ["Atomics"],
};

/** A module is a unit's default export (else all its exports), or a property of another module. */
export const BUILTINS: Record<string, string | [module: string, property: string] | undefined> = {
  assert: "node/assert",
  "assert/strict": ["assert", "strict"],
  buffer: "node/buffer",
  console: "node/console",
  constants: ["fs", "constants"],
  crypto: "node/crypto/index",
  events: "node/events",
  fs: "node/fs/index",
  "fs/promises": ["fs", "promises"],
  http: "node/http",
  https: "node/https",
  module: "loader/commonjs",
  os: "node/os",
  path: "node/path",
  "path/posix": ["path", "posix"],
  perf_hooks: "web/performance",
  process: "node/process",
  querystring: "node/querystring",
  readline: "node/readline",
  "readline/promises": ["readline", "promises"],
  stream: "node/stream",
  "stream/consumers": "node/stream-consumers",
  "stream/promises": ["stream", "promises"],
  "stream/web": "web/streams",
  string_decoder: "node/string-decoder",
  test: "node/test",
  timers: "node/timers",
  "timers/promises": ["timers", "promises"],
  tty: "node/tty",
  url: "node/url",
  util: "node/util",
  "util/types": ["util", "types"],
  vm: "node/vm",
  zlib: "node/zlib",
};

/** Node's modules that need processes, threads, sockets or V8. */
export const ABSENT = `async_hooks child_process cluster dgram diagnostics_channel dns dns/promises
  domain http2 inspector net repl sqlite tls trace_events v8 wasi worker_threads`.split(/\s+/);
