import type { IncomingMessage, ServerResponse } from "node:http";
import type { WebSocket } from "ws";
import type { Pool } from "../../backend/pool/pool.js";
import { MAX_HELD_INPUT_BYTES } from "../../backend/protocol/network.js";
import { RollpoolError } from "../../core/errors.js";
import { option, withMessage, words } from "../../core/wording.js";
import type { Call, CallSettings } from "../../records/call.js";
import { requireCapability } from "../../records/capabilities.js";
import type { Session } from "../../records/session.js";
import { CallScope } from "../../run/call-scope.js";
import { callOptionsSchema } from "../../run/options.js";
import { increment } from "../../store/statistics/figures.js";
import { ClientBackend } from "./client-backend.js";
import { FairQueue } from "./fair-queue.js";
import type { ModelAllowlist } from "./model-allowlist.js";
import type { ServerSettings } from "./options.js";
import { RequestChecker } from "./request-checker.js";

export type HttpHandler = (request: IncomingMessage, response: ServerResponse, url: URL) => unknown;

/** One way of talking to a host. Its handlers see only requests that the guard has let in. */
export interface Protocol {
  /** The HTTP handlers, by method and path, such as "GET /schema". What a handler throws becomes a JSON error. */
  routes?: Record<string, HttpHandler>;
  /** The WebSocket endpoints, by path. */
  sockets?: Record<string, { maxMessageBytes?: number; accept(socket: WebSocket, url: URL): unknown }>;
  /** Whether it has work that a draining host should wait for. */
  isBusy?(): boolean;
  close?(): unknown;
}

/** What a host's protocols share: one pool, and the rules for using it. */
export class Host {
  readonly pool: Pool;
  readonly settings: ServerSettings;
  readonly allowlist: ModelAllowlist;
  readonly queue: FairQueue;
  /** How many requests have been refused, by error code. */
  readonly refusals = new Map<string, number>();
  draining = false;
  /** How many steps all sessions have taken. */
  steps = 0;
  /** The row for the next reset that names no seed, so that such resets walk through the dataset. */
  nextRow = 0;
  readonly #checker: RequestChecker;
  #sessionCall: Call | undefined;
  #hasReportedRelaying = false;

  constructor(pool: Pool, settings: ServerSettings, allowlist: ModelAllowlist) {
    this.pool = pool;
    this.settings = settings;
    this.allowlist = allowlist;
    this.queue = new FairQueue(Math.min(settings.maxConcurrent, pool.maxSockets()));
    this.#checker = new RequestChecker(pool);
    // Building the sessions' call now reports a mistake in the operator's models at the start.
    if (Object.keys(settings.models).length > 0) this.#callOfSessions();
  }

  /** A back end for one client. Close it when the client leaves. */
  newClientBackend(): ClientBackend {
    const { maxFrameBytes, maxSavedReplyBytes } = this.pool.limits;
    return new ClientBackend({
      pool: this.pool,
      checker: this.#checker,
      queue: this.queue,
      maxQueued: this.settings.maxQueued,
      // Groups that are sent again bring their saved replies, beside the inputs that a client keeps count of.
      maxHeldBytes: Math.max(MAX_HELD_INPUT_BYTES, maxFrameBytes) + maxSavedReplyBytes,
    });
  }

  /** Throws if the environment needs a model that the operator has not named. The caller limits sessions. */
  openSession(): Session {
    if (this.draining) throw new RollpoolError("HOST_UNAVAILABLE", "The host is shutting down.");
    requireCapability(this.pool.capabilities, "session");
    return this.pool.openSession(this.#callOfSessions());
  }

  #callOfSessions(): Call {
    const { models, stepTimeoutMs: timeoutMs } = this.settings;
    this.#sessionCall ??= new CallScope(this.pool, callOptionsSchema.parse({ models, timeoutMs }), "others").open();
    return this.#sessionCall;
  }

  countRefusal(code: string): void {
    increment(this.refusals, code);
  }

  /** Tells the operator, once, that model calls are being relayed to a client. */
  noteRoutes({ policy, models }: Pick<CallSettings, "policy" | "models">): void {
    if (this.#hasReportedRelaying || this.settings.isOwned) return;
    const routes = [policy, ...Object.values(models)];
    const isRelayed = routes.some((route) => typeof route === "object" && route?.via === "relay");
    if (!isRelayed) return;
    this.#hasReportedRelaying = true;
    const message = words`A client's model calls are relayed back to it. To call a model from here, name it with ${option("allowModels")}.`;
    this.pool.events.emit("notice", withMessage({ code: "RELAYED" }, message));
  }
}
