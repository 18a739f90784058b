import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { messageOf, RollpoolError, wrapError } from "../../core/errors.js";
import type { Host, HttpHandler, Protocol } from "../core/host.js";
import type { Guard, HttpRefusal } from "./guard.js";
import { refuseRequest, refuseUpgrade } from "./http.js";
import { answerPings } from "./pings.js";
import { closeConnections, finishRunningWork } from "./shutdown.js";

const STATUS_OF: Record<string, number> = {
  LIMIT_EXCEEDED: 413,
  INVALID_INPUT: 400,
  HOST_UNAVAILABLE: 503,
  CAPACITY_REACHED: 503,
};
const DEFAULT_PORT = 8000;
const NOT_FOUND = { status: 404, code: "NOT_FOUND", message: "There is no such route." };
const DRAINING = { status: 503, code: "HOST_UNAVAILABLE", message: "It is shutting down." };
/** This many connections are accepted beyond `maxConnections`, so that they can still be sent a refusal. */
const SPARE_CONNECTIONS = 1024;

/** Listens on one port, lets requests in, and hands each to its protocol. */
export class Listener {
  readonly sockets = new Set<WebSocket>();
  readonly #host: Host;
  readonly #guard: Guard;
  readonly #http: Server;
  readonly #protocols: Protocol[] = [];
  readonly #routes = new Map<string, HttpHandler>();
  readonly #upgrades = new Map<string, { server: WebSocketServer; accept(socket: WebSocket, url: URL): unknown }>();

  constructor(host: Host, guard: Guard) {
    this.#host = host;
    this.#guard = guard;
    this.#http = createServer((request, response) => void this.#request(request, response));
    this.#http.on("upgrade", (request, socket, head) => this.#upgrade(request, socket, head));
    this.#http.maxConnections = host.settings.maxConnections + SPARE_CONNECTIONS;
  }

  add(protocol: Protocol): void {
    this.#protocols.push(protocol);
    for (const [route, handler] of Object.entries(protocol.routes ?? {})) this.#routes.set(route, handler);
    for (const [path, { maxMessageBytes, accept }] of Object.entries(protocol.sockets ?? {})) {
      const maxPayload = maxMessageBytes ?? this.#host.settings.maxMessageBytes;
      const server = new WebSocketServer({
        noServer: true,
        autoPong: false,
        clientTracking: false,
        perMessageDeflate: false,
        maxPayload,
      });
      this.#upgrades.set(path, { server, accept });
    }
  }

  /** Resolves to the URL at which it listens. */
  async listen(): Promise<string> {
    const { host, primeRl } = this.#host.settings;
    // prime-rl's own model server listens on the default port.
    const port = this.#host.settings.port ?? (primeRl === undefined ? DEFAULT_PORT : 0);
    try {
      await once(this.#http.listen({ host, port, backlog: 4096 }), "listening");
    } catch (thrown) {
      const message = `Cannot listen on ${host}, port ${port}: ${messageOf(thrown)}. Choose another, or port 0 for any that is free.`;
      throw new RollpoolError("INVALID_OPTIONS", message, { cause: thrown });
    }
    // A later error, such as running out of descriptors while accepting, costs only one connection.
    this.#http.on("error", () => {});
    const address = this.#http.address();
    if (typeof address !== "object" || !address) throw new RollpoolError("INTERNAL", "The server has no address.");
    const name = address.family === "IPv6" ? `[${address.address}]` : address.address;
    return `http://${name}:${address.port}`;
  }

  #checkAccess({ headers }: IncomingMessage, path: string): HttpRefusal | undefined {
    // A health probe has no token, and learns nothing but the status.
    if (path === "/health") return this.#guard.checkSource(headers);
    const refusal = this.#guard.checkSource(headers) ?? this.#guard.checkToken(headers);
    if (refusal) this.#host.countRefusal(refusal.code);
    return refusal;
  }

  async #request(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = urlOf(request);
    const handler = this.#routes.get(`${request.method} ${url.pathname}`);
    const refusal = this.#checkAccess(request, url.pathname);
    if (refusal || !handler) {
      refuseRequest(response, refusal ?? NOT_FOUND);
      return;
    }
    try {
      await handler(request, response, url);
    } catch (thrown) {
      const { code, message } = wrapError(thrown, "INTERNAL", "The request failed");
      this.#host.countRefusal(code);
      refuseRequest(response, { status: STATUS_OF[code] ?? 500, code, message });
    }
  }

  #upgrade(request: IncomingMessage, raw: Duplex, head: Buffer): void {
    raw.on("error", () => {});
    const url = urlOf(request);
    const route = this.#upgrades.get(url.pathname);
    const refusal = this.#checkAccess(request, url.pathname) ?? this.#checkRoom();
    if (refusal || !route) {
      refuseUpgrade(raw, refusal ?? NOT_FOUND);
      return;
    }
    route.server.handleUpgrade(request, raw, head, (socket) => {
      this.sockets.add(socket);
      socket.on("error", () => {}).on("close", () => this.sockets.delete(socket));
      answerPings(socket);
      route.accept(socket, url);
    });
  }

  #checkRoom(): HttpRefusal | undefined {
    const { maxConnections } = this.#host.settings;
    if (this.#host.draining) return DRAINING;
    if (this.sockets.size < maxConnections) return undefined;
    this.#host.countRefusal("LIMIT_EXCEEDED");
    return {
      status: 503,
      code: "LIMIT_EXCEEDED",
      message: `It has its ${maxConnections} connections (maxConnections).`,
    };
  }

  /** Lets running work finish. Clients send the work that was only waiting to the next host at this address. */
  async close(): Promise<void> {
    const host = this.#host;
    host.draining = true;
    host.queue.stop();
    const isBusy = (): boolean => host.queue.running > 0 || this.#protocols.some((protocol) => protocol.isBusy?.());
    await finishRunningWork(isBusy, this.sockets, host.settings.drainTimeoutMs);
    const closed = new Promise((resolve) => this.#http.close(resolve));
    await closeConnections(this.#http, this.sockets);
    await Promise.all([closed, ...this.#protocols.map((protocol) => protocol.close?.())]);
  }
}

/** Gives a request's URL. A target that is not a valid path becomes one that matches no route. */
function urlOf({ url = "" }: IncomingMessage): URL {
  const base = "http://host.invalid";
  return new URL(url.startsWith("/") && URL.canParse(base + url) ? base + url : `${base}/unknown`);
}
