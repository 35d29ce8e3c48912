// `whatwg-url`, printing and failing as Node's does.
import type { InspectOptions } from "node:util";

import * as whatwg from "whatwg-url";

import { defineHidden } from "../lazy";
import { inspect, inspectAs } from "../node/inspect";

export const URLSearchParams = whatwg.URLSearchParams;

export const URL = new Proxy(whatwg.URL, {
  construct(target, args: unknown[], newTarget) {
    try {
      return Reflect.construct(target, args, newTarget) as object;
    } catch {
      const base = args.length > 1 && { base: String(args[1]) };
      throw Object.assign(
        new TypeError("Invalid URL"),
        { code: "ERR_INVALID_URL", input: String(args[0]) },
        base,
      );
    }
  },
});

defineHidden(URL.prototype, { constructor: URL });
inspectAs(whatwg.URL, [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "searchParams",
  "hash",
]);

defineHidden(URLSearchParams.prototype, {
  [inspect.custom](this: whatwg.URLSearchParams, _: number, options: InspectOptions) {
    const pairs = [...this].map((pair) => pair.map((text) => inspect(text, options)).join(" => "));
    if (pairs.length === 0) return "URLSearchParams {}";
    const line = pairs.join(", ");
    return line.length > (options.breakLength ?? 80)
      ? `URLSearchParams {\n  ${pairs.join(",\n  ")} }`
      : `URLSearchParams { ${line} }`;
  },
});
