// A server's JSON-RPC, over a WebSocket. Node has none of its own before version 22.
import { constants } from "node:buffer";
import type { Socket } from "node:net";

import type { WebSocket } from "ws";

import { ClocheError } from "./errors.js";
import type { Receiver, Transport } from "./transport.js";

const CONNECT_MS = 30_000;
const KEEPALIVE_MS = 30_000;
/** The statuses of a refusal that may pass. */
const BUSY = [429, 502, 503, 504];

/** An open WebSocket, its socket, and the size of the largest message that the server reads. */
export interface Upgraded {
  address: string;
  webSocket: WebSocket;
  socket: Socket;
  largest: number;
}

/** The address of the JSON-RPC of the server at `url`. */
export function rpcAddress(url: string): string {
  const parts = URL.canParse(url) ? new URL(url) : undefined;
  const scheme = parts?.protocol.replace(/^ws/, "http");
  if (!parts || parts.username || (scheme !== "http:" && scheme !== "https:")) {
    throw new ClocheError("url: expected http://HOST:PORT or https://HOST, with the key in `apiKey`");
  }
  return `${scheme}//${parts.host}${parts.pathname.replace(/(\/rpc)?\/*$/, "")}/rpc`;
}

/** `wanted` tells one of several replicas which session the connection is for. */
export async function upgrade(address: string, key: string, wanted?: Record<string, string>): Promise<Upgraded> {
  // Loaded here, so that a program with no server does not pay for it at its start.
  const { WebSocket } = await import("ws");
  const webSocket = new WebSocket(wanted ? `${address}?${new URLSearchParams(wanted).toString()}` : address, {
    headers: { Authorization: `Bearer ${key}` },
    maxFragments: 0,
    maxPayload: constants.MAX_STRING_LENGTH,
    perMessageDeflate: false,
  });
  return new Promise((resolve, reject) => {
    const fail = (message: string, code?: string) => {
      clearTimeout(timer);
      reject(new ClocheError(message, code));
      webSocket.terminate();
    };
    const onError = (error: NodeJS.ErrnoException) => {
      fail(`cannot connect to ${address}: ${error.message || error.code}`, error.code);
    };
    const timer = setTimeout(fail, CONNECT_MS, `cannot connect to ${address}: timed out`, "ETIMEDOUT");
    webSocket.on("error", onError);
    webSocket.on("unexpected-response", (_, { statusCode }) => {
      const cure = statusCode === 401 ? "; check `apiKey` or CLOCHE_API_KEY" : "";
      fail(`${address} refused the connection with status ${statusCode}${cure}`, BUSY.includes(statusCode ?? 0) ? "EAGAIN" : undefined);
    });
    webSocket.on("upgrade", ({ headers, socket }) => {
      const largest = Number(headers["cloche-max-request"] ?? Infinity);
      webSocket.on("open", () => {
        clearTimeout(timer);
        socket.setKeepAlive(true, KEEPALIVE_MS);
        resolve({ address, webSocket, socket, largest });
      });
    });
  });
}

export function overWebSocket(upgraded: Upgraded, { onMessage, onEnd }: Receiver): Transport {
  const { address, webSocket, socket, largest } = upgraded;
  let cause = "";
  webSocket.on("message", (data: Buffer) => onMessage(data.toString()));
  // `ws` reports what is wrong with a frame, but not what is wrong with the socket.
  for (const source of [webSocket, socket]) {
    source.on("error", (error: Error) => (cause = `: ${error.message}`));
  }
  webSocket.on("close", () => {
    onEnd(`the connection to ${address} has ended, and its sessions are gone unless they are kept${cause}`);
  });
  return {
    send(message) {
      if (message.length > largest) {
        const sizes = `${message.length} bytes, and the server takes at most ${largest}`;
        throw new ClocheError(`the message has ${sizes}`);
      }
      webSocket.send(message, { binary: false });
    },
    hold: (held) => void (held ? socket.ref() : socket.unref()),
    end: () => webSocket.terminate(),
  };
}
