import type { IncomingMessage, ServerResponse } from "node:http";
import type { WebSocket } from "ws";
import type { Pool } from "../../backend/pool/pool.js";
import { RollpoolError } from "../../core/errors.js";
import { option, withMessage, words } from "../../core/wording.js";
import type { Call, CallSettings } from "../../records/call.js";
import type { Session } from "../../records/session.js";
import { CallScope } from "../../run/call-scope.js";
import { callOptionsSchema } from "../../run/options.js";
import { increment } from "../../store/statistics/figures.js";
import { Share } from "./client-backend.js";
import { FairQueue } from "./fair-queue.js";
import type { Inbound } from "./inbound.js";
import type { ServerSettings } from "./options.js";
import { Intake } from "./request-checker.js";

export type HttpHandler = (request: IncomingMessage, response: ServerResponse, url: URL) => unknown;

/** One way of talking to a host. Its handlers see only requests that the guard has let in. */
export interface Protocol {
  /** By method and path, such as "GET /schema". What a handler throws becomes a JSON error. */
  routes?: Record<string, HttpHandler>;
  /** By path. */
  sockets?: Record<string, { maxMessageBytes?: number; accept(socket: WebSocket, url: URL): unknown }>;
  /** Whether it has work that a draining host should wait for. */
  isBusy?(): boolean;
  close?(): unknown;
}

/** What a host's protocols share: one pool, and the rules for using it. */
export class Host {
  readonly pool: Pool;
  readonly settings: ServerSettings;
  readonly inbound: Inbound;
  readonly queue: FairQueue;
  /** By code. */
  readonly refusals = new Map<string, number>();
  draining = false;
  steps = 0;
  /** Resets with no seed walk through the dataset. */
  nextRow = 0;
  readonly #intake: Intake;
  #sessionCall: Call | undefined;
  #saidRelayed = false;

  constructor(pool: Pool, settings: ServerSettings, inbound: Inbound) {
    this.pool = pool;
    this.settings = settings;
    this.inbound = inbound;
    this.queue = new FairQueue(Math.min(settings.maxConcurrent, pool.maxSockets()));
    this.#intake = new Intake(pool);
    if (Object.keys(settings.models).length > 0) this.#callOfSessions();
  }

  /** A back end for one client. Close it when the client leaves. */
  newShare(): Share {
    return new Share({ pool: this.pool, intake: this.#intake, queue: this.queue, maxQueued: this.settings.maxQueued });
  }

  /** Throws if the environment needs a model that the operator has not named. It counts towards no limit. */
  openSession(): Session {
    if (this.draining) throw new RollpoolError("HOST_UNAVAILABLE", "The host is shutting down.");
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

  noteRoutes({ policy, models }: Pick<CallSettings, "policy" | "models">): void {
    const relayed = [policy, ...Object.values(models)].some(
      (route) => typeof route === "object" && route?.via === "relay",
    );
    if (!relayed || this.#saidRelayed) return;
    this.#saidRelayed = true;
    const message = words`A client's model calls are relayed back to it. To call a model from here, name it with ${option("allowModels")}.`;
    this.pool.events.emit("notice", withMessage({ code: "RELAYED" }, message));
  }
}
