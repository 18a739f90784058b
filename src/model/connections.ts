import { createRequire } from "node:module";
import type { Client, Dispatcher } from "undici";
import type { Abort } from "../core/abort.js";
import { messageOf, textProperty } from "../core/errors.js";
import { type Limits, tooLarge } from "../core/limits.js";
import { type Connection, connectThroughProxy, plainFailure } from "../core/proxy.js";
import type { Exchange } from "../records/call.js";
import { decodeReply } from "./compressed-reply.js";
import { WAIT_HEADERS } from "./failures/waits.js";

interface HttpTarget {
  origin: string;
  path: string;
  /** Names and values, in turn. */
  headers: string[];
}

interface Post {
  body: string | Buffer;
  abort: Abort;
  onBytes: (() => void) | undefined;
}

/** Names are matched by length first, so each must have a different length. */
const READ_HEADERS = ["content-type", "location", "content-encoding", ...WAIT_HEADERS];
const HUNG_UP: ReadonlySet<string | null> = new Set(["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"]);
const MAX_IDLE_PER_ORIGIN = 16_384;

let ClientClass: typeof Client | undefined;

function connect(origin: string): Connection {
  return connectThroughProxy(origin) ?? { dispatcher: connectDirectly(origin), explain: plainFailure };
}

function connectDirectly(origin: string): Client {
  // undici's index takes three times as long to load, and installs a dispatcher for the host's global fetch.
  const Loaded: typeof Client = ClientClass ?? createRequire(import.meta.url)("undici/lib/dispatcher/client.js");
  ClientClass = Loaded;
  return new Loaded(origin);
}

function readHeaders(raw: readonly Buffer[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (let at = 0; at < raw.length; at += 2) {
    const name = READ_HEADERS.find(({ length }) => length === raw[at]?.length);
    if (name && name === raw[at]?.toString("latin1").toLowerCase()) headers[name] = String(raw[at + 1]);
  }
  return headers;
}

/** Kept-alive connections, one request at a time on each. A free list costs less than undici's `Pool`. */
export class Connections {
  readonly #limits: Limits;
  readonly #idle = new Map<string, Connection[]>();
  #closed = false;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** Rejects only on abort, or for a reply past the size limit. */
  post(target: HttpTarget, post: Post): Promise<Exchange> {
    return this.#post(target, post, true);
  }

  #post(target: HttpTarget, post: Post, mayReuse: boolean): Promise<Exchange> {
    const { origin, path, headers } = target;
    const { body, abort, onBytes } = post;
    return new Promise((resolve, reject) => {
      abort.throwIfAborted();
      const reused = mayReuse ? this.#idle.get(origin)?.pop() : undefined;
      let connection: Connection;
      try {
        connection = reused ?? connect(origin);
      } catch (thrown) {
        // The proxy variable is wrong, so no request can reach the server.
        resolve({ kind: "unreachable", code: "ECONNREFUSED", message: messageOf(thrown) });
        return;
      }
      const { dispatcher } = connection;
      const chunks: Buffer[] = [];
      let replyHeaders: Record<string, string> = {};
      let status = 0;
      let size = 0;
      let isDropped = false;
      const drop = (reason: unknown): void => {
        isDropped = true;
        reject(reason);
        dispatcher.destroy(() => {});
      };
      const onAbort = (): void => drop(abort.reason);
      abort.on(onAbort);

      // These are the callbacks that undici 7 calls itself. Its newer ones go through a wrapper that decodes each header.
      const handler: Dispatcher.DispatchHandler = {
        onConnect: () => {},
        onHeaders: (statusCode, received) => {
          onBytes?.();
          status = statusCode;
          replyHeaders = readHeaders(received);
          return true;
        },
        onData: (chunk) => {
          onBytes?.();
          size += chunk.length;
          if (size > this.#limits.maxReplyBytes) drop(tooLarge("The model's reply", this.#limits, "maxReplyBytes"));
          else chunks.push(chunk);
          return true;
        },
        onComplete: () => {
          abort.off(onAbort);
          if (isDropped) return;
          this.#release(origin, connection);
          const whole = chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
          if (replyHeaders["content-encoding"]) resolve(decodeReply(status, replyHeaders, whole, this.#limits));
          else resolve({ kind: "reply", status, headers: replyHeaders, body: whole.toString() });
        },
        onError: (error) => {
          abort.off(onAbort);
          if (isDropped) return;
          isDropped = true;
          const code = textProperty(error, "code");
          // A server may close an idle connection just as it is used again, which says nothing of the request.
          if (reused && status === 0 && HUNG_UP.has(code)) resolve(this.#post(target, post, false));
          else resolve({ kind: "unreachable", ...connection.explain(error) });
          dispatcher.destroy(() => {});
        },
      };
      // As a Buffer, the body is measured and encoded once.
      const bytes = typeof body === "string" ? Buffer.from(body) : body;
      // A generation can outlast undici's 300 s, so the limit on a silent call is ours (requestTimeoutMs).
      dispatcher.dispatch(
        { origin, method: "POST", path, headers, body: bytes, headersTimeout: 0, bodyTimeout: 0 },
        handler,
      );
    });
  }

  #release(origin: string, connection: Connection): void {
    const idle = this.#idle.get(origin) ?? [];
    this.#idle.set(origin, idle);
    if (this.#closed || idle.length >= MAX_IDLE_PER_ORIGIN) connection.dispatcher.destroy(() => {});
    else idle.push(connection);
  }

  async close(): Promise<void> {
    this.#closed = true;
    const idle = [...this.#idle.values()].flatMap((connections) => connections.splice(0));
    await Promise.allSettled(idle.map(({ dispatcher }) => dispatcher.destroy()));
  }
}
