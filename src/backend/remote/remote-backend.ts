import { cancelled, closed, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import { checksDiffer } from "../../core/hidden-values.js";
import { type Limits, limitsSchema, tooManyGroups } from "../../core/limits.js";
import { readToken } from "../../core/token.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import type { Call, HttpRoute } from "../../records/call.js";
import { type Capabilities, requireCapability, usableOverNetwork } from "../../records/capabilities.js";
import { isSameCode } from "../../records/env-files.js";
import type { GroupRequest } from "../../records/group-request.js";
import { PoolEmitter, type PoolStats } from "../pool/events.js";
import { newCounts } from "../pool/stats.js";
import { type Answer, isToCaller, type Request } from "../protocol/messages.js";
import type { FromHost } from "../protocol/network.js";
import { PeerCalls } from "../protocol/peer-calls.js";
import { RequestBackend } from "../protocol/request-backend.js";
import { type Address, Connection, readAddress } from "./connection.js";
import { InputWindow } from "./input-window.js";
import type { ConnectSettings } from "./options.js";
import { isCalledByPeer, OutgoingCalls } from "./outgoing-calls.js";
import { RemoteReplies } from "./remote-replies.js";

type Ready = Extract<FromHost, { op: "ready" }>["body"];

interface PendingRequest {
  request: Request;
  call: Call | undefined;
  /** The number of the latest attempt that was sent. Waiting for a connection does not count as one. */
  attempt: number;
  cancelled: boolean;
  resolve(answer: Answer): void;
  reject(error: RollpoolError): void;
}

/** What the first connection taught this back end about its host. */
interface KnownHost {
  /** The environment's hash and arguments, which must be the same on every later connection. */
  info: EnvInfo;
  limits: Limits;
  outgoing: OutgoingCalls;
  replies: RemoteReplies;
}

type ConnectionState =
  // An idle back end has no connection, and makes one for its next request.
  | { state: "idle" | "closed" }
  | { state: "waiting"; timer: NodeJS.Timeout }
  | { state: "connecting"; connection: Connection }
  | { state: "open"; connection: Connection; calls: PeerCalls };

interface Outage {
  startedAt: number;
  tries: number;
}

const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 1000;

/** A back end on a host. When its connection is lost, it connects again and repeats the unanswered requests. */
export class RemoteBackend extends RequestBackend implements Backend {
  readonly events = new PoolEmitter();
  /** These are read again on each connection, because a host may come back as another release. */
  capabilities: Capabilities = new Set();
  readonly #address: Address;
  readonly #reconnectTimeoutMs: number;
  readonly #pending = new Map<string, PendingRequest>();
  readonly #inputs = new InputWindow();
  /** This is the only handle that keeps the process alive, and it does so only while something is awaited. */
  readonly #keepAlive = setInterval(() => {}, 2 ** 30);
  #current: ConnectionState = { state: "idle" };
  #knownHost: KnownHost | undefined;
  /** Settles `connect`. The first connection is tried only once. */
  #firstConnection: { resolve(): void; reject(error: RollpoolError): void } | undefined;
  /** The model servers that the host calls itself, as of its latest connection. */
  #allowedModels: string[] = [];
  #outage: Outage | undefined;
  #stats: PoolStats = { workers: [], queued: 0, inFlight: 0, ...newCounts() };

  static async connect(url: string | URL, settings: ConnectSettings): Promise<RemoteBackend> {
    const backend = new RemoteBackend(readAddress(url, readToken(settings)), settings.reconnectTimeoutMs);
    try {
      await new Promise<void>((resolve, reject) => {
        backend.#firstConnection = { resolve, reject };
        backend.#connect();
      });
    } catch (error) {
      await backend.close();
      throw error;
    }
    backend.#keepAlive.unref();
    return backend;
  }

  private constructor(address: Address, reconnectTimeoutMs: number) {
    super();
    this.#address = address;
    this.#reconnectTimeoutMs = reconnectTimeoutMs;
  }

  get #host(): KnownHost {
    if (!this.#knownHost) throw new RollpoolError("INTERNAL", "The host has not answered yet.");
    return this.#knownHost;
  }

  get info(): EnvInfo {
    return this.#host.info;
  }

  get limits(): Limits {
    return this.#host.limits;
  }

  /** Describes the host's pool as it was at its last heartbeat. */
  stats(): PoolStats {
    return structuredClone(this.#stats);
  }

  callsElsewhere(route: HttpRoute): boolean {
    return isCalledByPeer(route, this.#allowedModels);
  }

  override runGroup(requestId: string, call: Call, group: GroupRequest, attempt = 1): Promise<Buffer> {
    return this.#inputs.send(requestId, group, () => super.runGroup(requestId, call, group, attempt));
  }

  protected submit(requestId: string, call: Call | undefined, request: Request, attempt: number): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#current.state === "closed") throw closed();
      if (this.#pending.size >= this.limits.maxPendingGroups) throw tooManyGroups(this.limits);
      const pending = { request, call, attempt: attempt - 1, cancelled: false, resolve, reject };
      this.#pending.set(requestId, pending);
      this.#keepAlive.ref();
      if (this.#current.state === "idle") this.#connect();
      else this.#send(requestId, pending);
    });
  }

  #send(request_id: string, pending: PendingRequest): void {
    if (this.#current.state !== "open") return;
    const { connection, calls } = this.#current;
    const { call } = pending;
    if (call && !calls.has(call)) calls.open(this.#host.outgoing.prepare(call, this.#allowedModels, this.capabilities));
    pending.attempt++;
    connection.send({ ...this.#host.replies.prepare(pending.request), request_id, attempt: pending.attempt });
  }

  cancel(requestId: string): void {
    this.#inputs.cancel(requestId);
    const pending = this.#pending.get(requestId);
    if (!pending || pending.cancelled) return;
    pending.cancelled = true;
    if (this.#current.state === "open" && this.capabilities.has("cancel")) {
      this.#current.connection.send({ op: "cancel", request_id: requestId });
    } else {
      this.#take(requestId)?.reject(cancelled());
    }
  }

  release(call: Call): void {
    if (this.#current.state === "open") this.#current.calls.release(call);
    // Cancellations that the host has yet to confirm must not keep the process alive. The search stops at the first
    // request that is still wanted, since that one keeps it alive anyway.
    for (const [requestId, pending] of this.#pending) {
      if (!pending.cancelled) break;
      this.#take(requestId)?.reject(cancelled());
    }
  }

  #take(requestId: string): PendingRequest | undefined {
    const pending = this.#pending.get(requestId);
    this.#pending.delete(requestId);
    if (pending) this.#host.replies.forget(pending.request);
    if (this.#pending.size === 0) this.#keepAlive.unref();
    return pending;
  }

  #connect(): void {
    const connection: Connection = new Connection(this.#address, {
      frame: (frame) => this.#receive(connection, frame),
      ended: (error) => this.#onConnectionLost(error),
    });
    this.#current = { state: "connecting", connection };
  }

  #receive(connection: Connection, frame: Exclude<FromHost, { op: "refused" }>): void {
    if (frame.op === "ready") {
      this.#onReady(connection, frame.body);
    } else if (frame.op === "beat") {
      this.#stats = JSON.parse(frame.body);
    } else if (frame.op === "progress") {
      this.receiveProgress(frame);
    } else if (this.#current.state === "open") {
      if (frame.op === "notice") this.#host.replies.receive(frame);
      if (isToCaller(frame)) this.#current.calls.receive(frame);
      else this.#settle(frame);
    }
  }

  #settle(answer: Extract<FromHost, { op: "result" | "error" }>): void {
    const isForLatestAttempt = this.#pending.get(answer.request_id)?.attempt === answer.attempt;
    if (!isForLatestAttempt) return;
    const pending = this.#take(answer.request_id);
    if (answer.op === "result") pending?.resolve(answer.body);
    else pending?.reject(fromErrorRecord(answer.body));
  }

  #onReady(connection: Connection, ready: Ready): void {
    this.#rememberHost(ready);
    this.capabilities = usableOverNetwork(ready.capabilities);
    const calls = new PeerCalls((frame) => connection.send(frame));
    this.#current = { state: "open", connection, calls };
    this.#allowedModels = ready.allowed_models;
    if (this.#outage) this.events.emit("notice", { code: "RECONNECTED", message: "Connected to the host again." });
    this.#outage = undefined;
    this.#firstConnection?.resolve();
    this.#firstConnection = undefined;
    // The host may have come back without a capability that a waiting request needs.
    for (const { request } of this.#pending.values()) requireCapability(this.capabilities, request.op);
    for (const [requestId, pending] of this.#pending) this.#send(requestId, pending);
  }

  /** Throws `HOST_CHANGED` if the host now serves something other than it did at first. */
  #rememberHost(ready: Ready): void {
    const info: EnvInfo = JSON.parse(ready.info);
    if (this.#knownHost && !isSameEnvironment(this.#knownHost.info, info)) {
      const message = `The host at ${this.#address.base} came back with another environment, or other arguments.`;
      throw new RollpoolError("HOST_CHANGED", `${message} Connect again to use that.`);
    }
    // A later release may have limits that this one does not know.
    const limits = limitsSchema.strip().parse(JSON.parse(ready.limits));
    this.#knownHost ??= {
      info,
      limits,
      outgoing: new OutgoingCalls(limits, this.events, "The host does"),
      replies: new RemoteReplies(limits, (notice) => this.emitNotice(notice)),
    };
  }

  #onConnectionLost(error: RollpoolError): void {
    if (this.#current.state === "closed") return;
    if (this.#current.state === "open") this.#current.calls.cancelAll();
    this.#current = { state: "idle" };
    for (const [requestId, pending] of this.#pending) {
      if (pending.cancelled) this.#take(requestId)?.reject(cancelled());
    }
    this.#firstConnection?.reject(error);

    const outage = this.#outage ?? { startedAt: performance.now(), tries: 0 };
    this.#outage = undefined;
    if (error.code !== "HOST_UNAVAILABLE") {
      this.#rejectAll(error.code, error.message);
    } else if (performance.now() - outage.startedAt > this.#reconnectTimeoutMs) {
      this.#rejectAll(error.code, `${error.message} It did not come back within ${this.#reconnectTimeoutMs / 1000} s.`);
    } else if (this.#pending.size > 0) {
      this.#reconnectLater(error, outage);
    }
  }

  #reconnectLater(error: RollpoolError, { startedAt, tries }: Outage): void {
    if (tries === 0) this.events.emit("notice", { code: error.code, message: `${error.message} Trying again.` });
    const backoffMs = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** tries);
    // The jitter keeps a host's clients from all coming back at one instant.
    const waitMs = backoffMs * (0.5 + Math.random() / 2);
    this.#outage = { startedAt, tries: tries + 1 };
    this.#current = { state: "waiting", timer: setTimeout(() => this.#connect(), waitMs).unref() };
  }

  /** Each request gets an error object of its own, because a run adds its directory to the error that stops it. */
  #rejectAll(code: string, message: string): void {
    for (const requestId of [...this.#pending.keys()]) this.#take(requestId)?.reject(new RollpoolError(code, message));
  }

  async close(): Promise<void> {
    const previous = this.#current;
    const reason = closed();
    this.#current = { state: "closed" };
    clearInterval(this.#keepAlive);
    if (previous.state === "waiting") clearTimeout(previous.timer);
    if (previous.state === "open") previous.calls.cancelAll();
    if ("connection" in previous) previous.connection.end(reason);
    this.#rejectAll(reason.code, reason.message);
    await this.#knownHost?.outgoing.close();
  }
}

function isSameEnvironment(before: EnvInfo, now: EnvInfo): boolean {
  if (JSON.stringify(before.env_args) !== JSON.stringify(now.env_args)) return false;
  return isSameCode(before, now) && !checksDiffer(before.env_args_check, now.env_args_check);
}
