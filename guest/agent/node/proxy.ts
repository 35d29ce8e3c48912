// Loaded into every Node process of a sandbox that has a network, through NODE_OPTIONS. Unlike
// other programs, Node's `fetch`, `http` and `https` pay no heed to $HTTPS_PROXY by themselves.
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import type { Duplex } from "node:stream";
import tls from "node:tls";

type Connected = (error: Error | null, socket: Duplex) => void;
type Target = tls.ConnectionOptions & { host: string; port: number };

const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const proxy = new URL(process.env.HTTPS_PROXY ?? "http://127.0.0.1");

function readTrusted(): string {
  try {
    return readFileSync(process.env.NODE_EXTRA_CA_CERTS ?? "", "latin1");
  } catch {
    return "";
  }
}

// Node reads that file only as it starts, and each restore of a machine puts a new proxy's
// authority in it. A kernel that has loaded this late has not read it at all.
const trustedAtStart = module.parent?.id === "internal/preload" ? readTrusted() : "";
tls.createSecureContext = new Proxy(tls.createSecureContext, {
  apply(real, _self, [options]: Parameters<typeof tls.createSecureContext>) {
    const trusted = options?.ca ? "" : readTrusted();
    return real(trusted && trusted !== trustedAtStart ? { ...options, ca: trusted } : options);
  },
});

function tunnel({ host, port }: Target): Promise<Duplex> {
  if (process.env.NO_PROXY?.split(",").includes(host)) return Promise.resolve(net.connect(port, host));
  const path = `${net.isIPv6(host) ? `[${host}]` : host}:${String(port)}`;
  return new Promise((resolve, reject) => {
    const request = http.request(proxy, { method: "CONNECT", path, agent: new http.Agent() });
    request.on("error", reject).end();
    request.on("connect", ({ statusCode, statusMessage }, socket, head) => {
      if (statusCode === 200) {
        socket.unshift(head);
        resolve(socket);
      } else {
        socket.destroy();
        reject(Object.assign(new Error(statusMessage), { code: "ERR_PROXY_TUNNEL" }));
      }
    });
  });
}

function connect(target: Target, secure: boolean, done: Connected): void {
  const servername = target.servername ?? (net.isIP(target.host) ? undefined : target.host);
  tunnel(target).then(
    (socket) => {
      done(null, secure ? tls.connect({ ...target, path: undefined, servername, socket }) : socket);
    },
    done as (error: unknown) => void,
  );
}

for (const { globalAgent } of [http, https]) {
  Reflect.set(globalAgent, "createConnection", (target: Target & { socketPath?: string }, done: Connected) => {
    if (target.socketPath) return net.connect(target.socketPath);
    connect(target, globalAgent === https.globalAgent, done);
    return undefined;
  });
}

/** The class of fetch's dispatcher has no public name, so it is taken from the default one. */
function installDispatcher(): void {
  new Headers(); // Makes Node load it.
  const Agent = (Reflect.get(globalThis, DISPATCHER) as object).constructor as new (options: object) => object;
  const agent = new Agent({
    connect({ hostname, port, protocol }: Record<string, string>, done: Connected) {
      const secure = protocol === "https:";
      connect({ host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) || (secure ? 443 : 80) }, secure, done);
    },
  });
  Reflect.set(globalThis, DISPATCHER, agent);
}

let installed = false;
globalThis.fetch = new Proxy(fetch, {
  apply(real, _self, args: Parameters<typeof fetch>) {
    if (!installed) installDispatcher();
    installed = true;
    return real(...args);
  },
});
