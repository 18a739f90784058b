// The one loopback server on which a thread's rollouts are reached. A request's key picks the rollout.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { Abort } from "../../core/abort.js";
import { failedBecause } from "../../core/errors.js";
import { digest } from "../../records/identity.js";
import { BAD_KEY } from "./failure.js";
import { refuse } from "./routes.js";

const HOST = "127.0.0.1";
/** The server outlasts its last rollout by this long, for the next rollout, and to tell a late agent to stop. */
const LINGER_MS = 10_000;
/** Clients close an idle connection sooner than this, so none sends a request on one that is being closed. */
const IDLE_CONNECTION_MS = 600_000;

export type Handle = (request: Request) => Promise<Response>;

let current: Listener | undefined;

/** Serves `handle` under a new key until `abort`. The server starts if it is not running. */
export async function serve(handle: Handle, abort: Abort): Promise<{ origin: string; apiKey: string }> {
  current ??= new Listener();
  const listener = current;
  const apiKey = listener.add(handle, abort);
  return { origin: await listener.origin, apiKey };
}

/** Neither the server nor its connections keep the process alive. */
class Listener {
  readonly origin: Promise<string>;
  readonly #server: Server;
  /** Keys are looked up by their hash, so that the time taken says nothing of a key. */
  readonly #handles = new Map<string, Handle>();
  #closeTimer: NodeJS.Timeout | undefined;

  constructor() {
    this.#server = createServer({ keepAliveTimeout: IDLE_CONNECTION_MS }, (incoming, outgoing) => {
      this.#answer(incoming, outgoing).catch(() => outgoing.destroy());
    });
    this.#server.unref().on("connection", (socket) => socket.unref());
    this.origin = this.#listen();
  }

  add(handle: Handle, abort: Abort): string {
    const apiKey = `sk-rollpool-${randomBytes(24).toString("hex")}`;
    const hash = digest(apiKey);
    clearTimeout(this.#closeTimer);
    this.#handles.set(hash, handle);
    abort.on(() => {
      this.#handles.delete(hash);
      if (this.#handles.size === 0) this.#closeTimer = setTimeout(() => this.#close(), LINGER_MS).unref();
    });
    return apiKey;
  }

  async #listen(): Promise<string> {
    try {
      await once(this.#server.listen({ host: HOST, port: 0, backlog: 4096, exclusive: true }), "listening");
    } catch (thrown) {
      this.#close();
      throw failedBecause("ENV_ERROR", `context.endpoint() could not listen on ${HOST}`, thrown);
    }
    // A connection that cannot be accepted is its client's failure. Without a listener, the error would end the process.
    this.#server.on("error", () => {});
    const address = this.#server.address();
    return `http://${HOST}:${typeof address === "object" ? address?.port : address}`;
  }

  #close(): void {
    if (current === this) current = undefined;
    this.#server.close().closeAllConnections();
  }

  async #answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const hangUp = new AbortController();
    outgoing.on("close", () => outgoing.writableFinished || hangUp.abort());
    const request = toRequest(incoming, hangUp.signal);
    const { status, headers, body } = await this.#route(request);
    // A client reads no answer until it has sent its whole body, so the rest of a refused one is read and dropped.
    incoming.removeAllListeners("readable").resume();
    outgoing.writeHead(status, Object.fromEntries(headers));
    await pipeline(body ?? [], outgoing);
  }

  #route(request: Request): Response | Promise<Response> {
    const { headers, method } = request;
    // Agents probe a server in this way, with no key.
    if (method === "HEAD") return new Response(null);
    const keys = [
      headers.get("authorization")?.replace(/^bearer +/i, ""),
      headers.get("x-api-key"),
      headers.get("api-key"),
    ];
    const [handle] = keys.flatMap((key) => this.#handles.get(digest(key ?? "")) ?? []);
    return handle ? handle(request) : refuse(request, BAD_KEY);
  }
}

function toRequest(incoming: IncomingMessage, signal: AbortSignal): Request {
  const { method, url, headersDistinct } = incoming;
  const headers = Object.entries(headersDistinct).map(([name, values = []]): [string, string] => [
    name,
    values.join(", "),
  ]);
  const body = method === "POST" ? incoming.iterator({ destroyOnReturn: false }) : undefined;
  return new Request(`http://${HOST}${url}`, { method, headers, body, signal, duplex: "half" });
}
