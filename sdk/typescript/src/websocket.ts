// The client's half of RFC 6455, with no extensions. Node has no WebSocket before version 22.
import { createHash, randomBytes } from "node:crypto";
import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";

import { ClocheError } from "./errors.js";
import type { Receiver, Transport } from "./transport.js";

const HANDSHAKE_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const CONNECT_MS = 30_000;
const KEEPALIVE_MS = 30_000;
const [TEXT, CLOSE, PING, PONG] = [1, 8, 9, 10];
const [FINAL, MASKED] = [0x80, 0x80];
// In place of a length, these say that it follows in two bytes, or in eight.
const [SHORT_LENGTH, LONG_LENGTH] = [126, 127];

/** An open socket, and the size of the largest message that the server reads. */
export interface Upgraded {
  address: string;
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

export function upgrade(address: string, key: string): Promise<Upgraded> {
  const nonce = randomBytes(16).toString("base64");
  const accept = createHash("sha1").update(`${nonce}${HANDSHAKE_SUFFIX}`).digest("base64");
  const headers = {
    Authorization: `Bearer ${key}`,
    Connection: "Upgrade",
    Upgrade: "websocket",
    "Sec-WebSocket-Key": nonce,
    "Sec-WebSocket-Version": "13",
  };
  return new Promise((resolve, reject) => {
    const client = address.startsWith("https:") ? https : http;
    const request = client.get(address, { headers, agent: false, timeout: CONNECT_MS });
    const fail = (message: string, code?: string) => {
      reject(new ClocheError(message, code));
      request.destroy();
    };
    request.on("timeout", () => fail(`cannot connect to ${address}: timed out`, "ETIMEDOUT"));
    request.on("error", (error: NodeJS.ErrnoException) => {
      fail(`cannot connect to ${address}: ${error.message || error.code}`, error.code);
    });
    request.on("response", ({ statusCode }) => {
      const cure = statusCode === 401 ? "; check `apiKey` or CLOCHE_API_KEY" : "";
      fail(`${address} refused the connection with status ${statusCode}${cure}`);
    });
    request.on("upgrade", (response, socket: Socket, head) => {
      if (response.headers["sec-websocket-accept"] !== accept) {
        socket.destroy();
        return fail(`${address} is not a WebSocket`);
      }
      socket.setTimeout(0).setNoDelay().setKeepAlive(true, KEEPALIVE_MS).unshift(head);
      const largest = Number(response.headers["cloche-max-request"] ?? Infinity);
      resolve({ address, socket, largest });
    });
  });
}

function frame(opcode: number, payload: Buffer): Buffer {
  const { length } = payload;
  const code = length > 0xffff ? LONG_LENGTH : Math.min(length, SHORT_LENGTH);
  const head = Buffer.alloc(headLength(code));
  head.set([FINAL | opcode, MASKED | code]);
  if (code === SHORT_LENGTH) head.writeUInt16BE(length, 2);
  if (code === LONG_LENGTH) head.writeBigUInt64BE(BigInt(length), 2);
  const mask = randomBytes(4);
  const whole = Buffer.concat([head, mask, payload]);
  const start = whole.length - length;
  for (let at = 0; at < length; at++) whole[start + at]! ^= mask[at & 3]!;
  return whole;
}

function headLength(code: number): number {
  return code === LONG_LENGTH ? 10 : code === SHORT_LENGTH ? 4 : 2;
}

/** Gives a function that takes a stream's pieces, and passes on each frame in it. */
function splitFrames(onFrame: (first: number, payload: Buffer) => void): (piece: Buffer) => void {
  // Pieces are joined only once enough are there, or a long frame would take quadratic time.
  let pieces: Buffer[] = [];
  let [held, needed] = [0, 2];
  return (piece) => {
    pieces.push(piece);
    held += piece.length;
    while (held >= needed) {
      const data = pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces);
      pieces = [data];
      const code = data[1]! & ~MASKED;
      const start = (needed = headLength(code));
      if (held < needed) return;
      if (code === LONG_LENGTH) needed += Number(data.readBigUInt64BE(2));
      else needed += code === SHORT_LENGTH ? data.readUInt16BE(2) : code;
      if (held < needed) return;
      const payload = data.subarray(start, needed);
      [pieces, held, needed] = [[data.subarray(needed)], held - needed, 2];
      onFrame(data[0]!, payload);
    }
  };
}

export function overWebSocket(upgraded: Upgraded, { onMessage, onEnd }: Receiver): Transport {
  const { address, socket, largest } = upgraded;
  let fragments: Buffer[] = [];
  let cause = "";
  const take = splitFrames((first, payload) => {
    const opcode = first & ~FINAL;
    if (opcode === PING) socket.write(frame(PONG, payload));
    if (opcode === CLOSE) socket.destroy();
    if (opcode >= CLOSE) return;
    fragments.push(payload);
    if (first & FINAL) {
      const message = Buffer.concat(fragments).toString();
      fragments = [];
      onMessage(message);
    }
  });
  socket.on("data", (piece: Buffer) => {
    try {
      take(piece);
    } catch (error) {
      socket.destroy(error as Error); // A message that is too long for a string.
    }
  });
  socket.on("error", (error) => (cause = `: ${error.message}`));
  socket.on("end", () => socket.destroy());
  socket.on("close", () => {
    onEnd(`the connection to ${address} has ended, and its sessions are gone${cause}`);
  });
  return {
    send(message) {
      if (message.length > largest) {
        const sizes = `${message.length} bytes, and the server takes at most ${largest}`;
        throw new ClocheError(`the message has ${sizes}`);
      }
      socket.write(frame(TEXT, message));
    },
    hold: (held) => void (held ? socket.ref() : socket.unref()),
    end: () => socket.destroy(),
  };
}
