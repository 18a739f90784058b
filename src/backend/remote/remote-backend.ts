import { cancelled, closed, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import { type Limits, limitsSchema, tooManyGroups } from "../../core/limits.js";
import { readToken } from "../../core/token.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import type { Call } from "../../records/call.js";
import { type Capabilities, usableOverNetwork } from "../../records/capabilities.js";
import { PoolEmitter, type PoolStats } from "../pool/events.js";
import { newCounts } from "../pool/stats.js";
import type { Answer, Request } from "../protocol/messages.js";
import { isToCaller } from "../protocol/messages.js";
import type { FromHost } from "../protocol/network.js";
import { PeerCalls } from "../protocol/peer-calls.js";
import { RequestBackend } from "../protocol/request-backend.js";
import { type Address, Connection, readAddress } from "./connection.js";
import type { ConnectSettings } from "./options.js";
import { Outbound } from "./outbound.js";

type Ready = Extract<FromHost, { op: "ready" }>["body"];

interface Pending {
  request: Request;
  call: Call | undefined;
  attempt: number;
  cancelled: boolean;
  resolve(answer: Answer): void;
  reject(error: RollpoolError): void;
}

type Life =
  | { state: "idle" | "closed" }
  | { state: "waiting"; timer: NodeJS.Timeout }
  | { state: "connecting"; connection: Connection }
  | { state: "open"; connection: Connection; calls: PeerCalls; allowed: string[] };

const MAX_BACKOFF_MS = 1000;

/** A back end on a host. After a cut it connects again, and sends again whatever has not been answered. */
export class RemoteBackend extends RequestBackend implements Backend {
  readonly events = new PoolEmitter();
  /** As of the latest connection. A host may come back as another release. */
  capabilities: Capabilities = new Set();
  readonly #address: Address;
  readonly #reconnectMs: number;
  readonly #pending = new Map<string, Pending>();
  /** The only handle that keeps the caller alive. */
  readonly #keepAlive = setInterval(() => {}, 2 ** 30);
  #life: Life = { state: "idle" };
  #host: { info: EnvInfo; identity: string; limits: Limits; outbound: Outbound } | undefined;
  #first: { resolve(): void; reject(error: RollpoolError): void } | undefined;
  #outage: { since: number; tries: number } | undefined;
  #stats: PoolStats = { workers: [], queued: 0, inFlight: 0, ...newCounts() };

  static async connect(url: string | URL, settings: ConnectSettings): Promise<RemoteBackend> {
    const backend = new RemoteBackend(readAddress(url, readToken(settings)), settings.reconnectTimeoutMs);
    try {
      await new Promise<void>((resolve, reject) => {
        backend.#first = { resolve, reject };
        backend.#connect();
      });
    } catch (error) {
      await backend.close();
      throw error;
    }
    backend.#keepAlive.unref();
    return backend;
  }

  private constructor(address: Address, reconnectMs: number) {
    super();
    this.#address = address;
    this.#reconnectMs = reconnectMs;
  }

  get #known(): { info: EnvInfo; limits: Limits; outbound: Outbound } {
    if (!this.#host) throw new RollpoolError("INTERNAL", "The host has not answered yet.");
    return this.#host;
  }

  get info(): EnvInfo {
    return this.#known.info;
  }

  get limits(): Limits {
    return this.#known.limits;
  }

  /** The host's pool, as of its last beat. */
  stats(): PoolStats {
    return structuredClone(this.#stats);
  }

  protected submit(requestId: string, call: Call | undefined, request: Request, attempt: number): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#life.state === "closed") throw closed();
      if (this.#pending.size >= this.limits.maxPendingGroups) throw tooManyGroups(this.limits);
      const pending = { request, call, attempt: attempt - 1, cancelled: false, resolve, reject };
      this.#pending.set(requestId, pending);
      this.#keepAlive.ref();
      if (this.#life.state === "idle") this.#connect();
      else this.#send(requestId, pending);
    });
  }

  #send(request_id: string, pending: Pending): void {
    const life = this.#life;
    if (life.state !== "open") return;
    const { call } = pending;
    if (call && !life.calls.has(call)) life.calls.open(this.#known.outbound.prepare(call, life.allowed));
    life.connection.send({ ...pending.request, request_id, attempt: ++pending.attempt });
  }

  cancel(requestId: string): void {
    const pending = this.#pending.get(requestId);
    if (!pending || pending.cancelled) return;
    pending.cancelled = true;
    if (this.#life.state === "open") this.#life.connection.send({ op: "cancel", request_id: requestId });
    else this.#take(requestId)?.reject(cancelled());
  }

  release(call: Call): void {
    if (this.#life.state === "open") this.#life.calls.release(call);
    // Nobody waits any more for what the host has yet to confirm as cancelled.
    for (const [requestId, pending] of this.#pending) {
      if (!pending.cancelled) break;
      this.#take(requestId)?.reject(cancelled());
    }
  }

  #take(requestId: string): Pending | undefined {
    const pending = this.#pending.get(requestId);
    this.#pending.delete(requestId);
    if (this.#pending.size === 0) this.#keepAlive.unref();
    return pending;
  }

  #connect(): void {
    const connection = new Connection(this.#address, {
      frame: (frame) => {
        const life = this.#life;
        if (frame.op === "ready") this.#ready(connection, frame.body);
        else if (frame.op === "beat") this.#stats = JSON.parse(frame.body);
        else if (life.state !== "open") return;
        else if (isToCaller(frame)) life.calls.receive(frame);
        else if (this.#pending.get(frame.request_id)?.attempt !== frame.attempt) return;
        else if (frame.op === "result") this.#take(frame.request_id)?.resolve(frame.body);
        else this.#take(frame.request_id)?.reject(fromErrorRecord(frame.body));
      },
      ended: (error) => this.#lost(error),
    });
    this.#life = { state: "connecting", connection };
  }

  #ready(connection: Connection, ready: Ready): void {
    const info: EnvInfo = JSON.parse(ready.info);
    const identity = JSON.stringify([info.env_hash, info.env_args]);
    if (this.#host && this.#host.identity !== identity) {
      const message = `The host at ${this.#address.base} came back with another environment, or other arguments.`;
      throw new RollpoolError("HOST_CHANGED", `${message} Connect again to use that.`);
    }
    // A later release may have limits that this one does not know.
    const limits = limitsSchema.strip().parse(JSON.parse(ready.limits));
    this.#host ??= { info, identity, limits, outbound: new Outbound(limits, this.events, "The host does") };
    this.capabilities = usableOverNetwork(ready.capabilities);
    const calls = new PeerCalls((frame) => connection.send(frame));
    this.#life = { state: "open", connection, calls, allowed: ready.allowed_models };
    if (this.#outage) this.events.emit("notice", { code: "RECONNECTED", message: "Connected to the host again." });
    this.#outage = undefined;
    this.#first?.resolve();
    this.#first = undefined;
    for (const [requestId, pending] of this.#pending) this.#send(requestId, pending);
  }

  #lost(error: RollpoolError): void {
    if (this.#life.state === "closed") return;
    if (this.#life.state === "open") this.#life.calls.cancelAll();
    this.#life = { state: "idle" };
    for (const [requestId, pending] of this.#pending) if (pending.cancelled) this.#take(requestId)?.reject(cancelled());
    this.#first?.reject(error);
    const outage = this.#outage ?? { since: performance.now(), tries: 0 };
    this.#outage = undefined;
    if (error.code !== "HOST_UNAVAILABLE") this.#rejectAll(error.code, error.message);
    else if (performance.now() - outage.since > this.#reconnectMs)
      this.#rejectAll(error.code, `${error.message} It did not come back within ${this.#reconnectMs / 1000} s.`);
    if (this.#pending.size === 0) return;
    if (outage.tries === 0) this.events.emit("notice", { code: error.code, message: `${error.message} Trying again.` });
    const waitMs = Math.min(MAX_BACKOFF_MS, 25 * 2 ** outage.tries++) * (0.5 + Math.random() / 2);
    this.#outage = outage;
    this.#life = { state: "waiting", timer: setTimeout(() => this.#connect(), waitMs).unref() };
  }

  /** Each call gets an error of its own, since a run writes its directory on it. */
  #rejectAll(code: string, message: string): void {
    for (const requestId of [...this.#pending.keys()]) this.#take(requestId)?.reject(new RollpoolError(code, message));
  }

  async close(): Promise<void> {
    const [life, reason] = [this.#life, closed()];
    this.#life = { state: "closed" };
    clearInterval(this.#keepAlive);
    if (life.state === "waiting") clearTimeout(life.timer);
    if (life.state === "open") life.calls.cancelAll();
    if ("connection" in life) life.connection.end(reason);
    this.#rejectAll(reason.code, reason.message);
    await this.#host?.outbound.close();
  }
}
