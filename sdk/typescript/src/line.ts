// The way to one session. For a server's kept session, it outlasts each connection.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { Connection, type Listeners } from "./connection.js";
import { ClocheError } from "./errors.js";
import type { Language, ServerOptions, Tier } from "./types.js";

export interface Opened {
  session: number;
  language: Language;
  tier: Tier;
  /** An older server gives none. */
  id?: string;
  kept?: boolean;
  side_by_side?: boolean;
}

/** How long a server has to come back. */
const RECONNECT_MS = 30_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;
/** A connection that has been quiet for longer may have died unnoticed. */
const TRUSTED_MS = 50;
const CELLS = ["run", "resume"];
/** To send these twice does no harm. */
const REPEATABLE = /^(complete|describe|history|not_restored|outcome|pending|set_tools|snapshot|files\.(list|read|stat))$/;

export class Line {
  id: string | undefined;
  isKept: boolean;

  #connection: Connection;
  #number: number;
  #letGo: (() => void) | undefined;
  /** While the connection is checked or made again. Requests wait for it in their order. */
  #mending: Promise<void> | undefined;

  /**
   * `tools` are their descriptions, for a server that has started again. Unless it `isOwn`, the
   * session does not end when this is dropped.
   */
  constructor(
    readonly server: ServerOptions,
    connection: Connection,
    opened: Opened,
    public tools: unknown,
    readonly isOwn = true,
  ) {
    this.id = opened.id;
    this.isKept = opened.kept ?? false;
    this.#connection = connection;
    this.#number = opened.session;
    this.#letGo = connection.hold();
  }

  get connection(): Connection {
    return this.#connection;
  }

  /** Its later requests are errors. */
  release(): void {
    this.#letGo?.();
    this.#letGo = undefined;
  }

  /** For a session that the program has forgotten. */
  async abandon(): Promise<void> {
    const method = this.isKept ? "detach" : "close";
    if (this.isKept || this.isOwn) await this.#connection.request(method, { session: this.#number }).catch(() => {});
    this.release();
  }

  /** A cell is sent once. If its answer is lost, the server is asked how it ended. */
  async ask<T>(method: string, params: object, listeners?: Listeners, deadline = Infinity): Promise<T> {
    if (!this.#letGo) throw new ClocheError("the session is closed");
    const lasts = this.isKept && this.#connection.isRemote;
    const token = lasts && CELLS.includes(method) ? { token: randomUUID() } : undefined;
    if (lasts && (this.#mending || !this.#connection.alive || this.#connection.quietMs > TRUSTED_MS)) {
      this.#mending ??= this.#mend(method === "close" ? 0 : RECONNECT_MS).finally(() => (this.#mending = undefined));
      await this.#mending.catch((error: ClocheError) => {
        throw method === "outcome" ? new ClocheError(`the call's outcome is unknown: ${error.message}`, error.code) : error;
      });
    }
    const connection = this.#connection;
    try {
      return await connection.request<T>(method, { ...params, ...token, session: this.#number }, listeners);
    } catch (error) {
      if (!lasts || connection.alive || performance.now() > deadline) throw error;
      const until = Math.min(deadline, performance.now() + RECONNECT_MS);
      if (token) return this.ask("outcome", token, listeners, until);
      if (REPEATABLE.test(method)) return this.ask(method, params, listeners, until);
      throw error;
    }
  }

  async #mend(patience: number): Promise<void> {
    await this.#connection.request("version", {}).catch(() => {});
    const deadline = performance.now() + patience;
    for (let pause = FIRST_PAUSE_MS; !this.#connection.alive; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      let connection: Connection | undefined;
      let letGo: (() => void) | undefined;
      try {
        connection = await Connection.to(this.server, { session: this.id ?? "" });
        letGo = connection.hold();
        const opened = await connection.request<Opened>("connect", { id: this.id, options: { tools: this.tools } });
        [this.#connection, this.#number] = [connection, opened.session];
        // A session that was closed meanwhile has no use for it.
        if (this.#letGo) [this.#letGo, letGo] = [letGo, this.#letGo];
        return;
      } catch (error) {
        const mayPass = connection ? !connection.alive : error instanceof ClocheError && error.code !== undefined;
        if (!mayPass || performance.now() >= deadline) throw error;
      } finally {
        letGo?.();
      }
      await sleep(pause);
    }
  }
}
