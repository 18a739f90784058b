import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { cancelled, closed, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import { type Limits, limitsSchema, tooManyGroups } from "../../core/limits.js";
import { type MessageText, withMessage, words } from "../../core/wording.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import type { Call, HttpRoute, UserNotice } from "../../records/call.js";
import { type Capabilities, NETWORK_CAPABILITIES, usableOverNetwork } from "../../records/capabilities.js";
import type { GroupRequest } from "../../records/group-request.js";
import { PoolEmitter, type PoolStats } from "../pool/events.js";
import { sumStats } from "../pool/stats.js";
import {
  type Answer,
  isCallerAnswer,
  isToCaller,
  PROTOCOL_VERSION,
  type Request,
  type RequestFrame,
  type ToServer,
} from "../protocol/messages.js";
import { fromHostSchema } from "../protocol/network.js";
import { PeerCalls } from "../protocol/peer-calls.js";
import { RequestBackend } from "../protocol/request-backend.js";
import { InputWindow } from "../remote/input-window.js";
import type { ConnectSettings } from "../remote/options.js";
import { isCalledByPeer, OutgoingCalls } from "../remote/outgoing-calls.js";
import { RemoteReplies } from "../remote/remote-replies.js";
import { InboxWriter, readInbox } from "./inbox.js";
import { JobQueue } from "./job-queue.js";
import type { NodeIdentity } from "./node-identity.js";
import { type NodeStatus, readNodes } from "./node-status.js";
import { connectRedis, type Libraries, loadLibraries, unref } from "./redis.js";
import { channelProblem, checkRedis, redisError } from "./redis-faults.js";
import { RedisKeys } from "./redis-keys.js";
import { CLIENT_TTL_MS, HEARTBEAT_MS, NODE_TTL_MS, onEachHeartbeat, waitAtMost } from "./timing.js";
import { noNodes, waitForNodes } from "./waiting.js";

/** A job that is missing at one heartbeat may just have finished, with its answer still on the way. */
const BEATS_UNTIL_LOST = 2;
const BEATS_UNTIL_WAITING_NOTICE = 2;

interface PendingRequest {
  frame: RequestFrame;
  /** The heartbeats in a row at which Redis had no job for the request. */
  missingBeats: number;
  resolve(answer: Answer): void;
  reject(error: RollpoolError): void;
}

interface ClusterParts {
  libraries: Libraries;
  redis: Redis;
  /** Reading an inbox blocks a connection, so it has one to itself. */
  inboxReader: Redis;
  keys: RedisKeys;
  firstNode: NodeStatus;
  reconnectTimeoutMs: number;
  warnings: UserNotice[];
}

/** A back end over a queue's nodes. Delivery is at least once, and the first answer to a request is the one kept. */
export class ClusterBackend extends RequestBackend implements Backend {
  readonly info: EnvInfo;
  readonly limits: Limits;
  readonly capabilities: Capabilities;
  readonly events = new PoolEmitter();
  readonly #id = randomUUID().slice(-12);
  readonly #keys: RedisKeys;
  readonly #redis: Redis;
  readonly #inboxReader: Redis;
  readonly #inboxes: InboxWriter;
  readonly #jobs: JobQueue;
  readonly #outgoing: OutgoingCalls;
  readonly #replies: RemoteReplies;
  readonly #calls = new PeerCalls((frame) => this.#send(frame));
  /** The settings of each open call as JSON, by their Redis key. */
  readonly #callSettings = new Map<string, string>();
  readonly #pending = new Map<string, PendingRequest>();
  readonly #inputs = new InputWindow(() => this.#nodes.length);
  readonly #identity: NodeIdentity;
  readonly #reconnectTimeoutMs: number;
  readonly #heartbeatTimer = onEachHeartbeat(() => this.#heartbeat()).unref();
  /** This is the only handle that keeps the process alive, and it does so only while a request is pending. */
  readonly #outageTimer = setInterval(() => this.#checkForOutage(), HEARTBEAT_MS).unref();
  #nodes: NodeStatus[];
  #reconnections = 0;
  #outageBeats = 0;
  /** Nobody can listen to a client that is still connecting, so these are given out with its first request. */
  readonly #warnings: UserNotice[];
  /** Why the latest node to leave the queue did so. */
  #lastRefusal = "";
  /** Why Redis refused the writes of the latest heartbeat, if it did. */
  #writeFailure: RollpoolError | undefined;
  #closed = false;

  static async connect(url: string, settings: ConnectSettings & { queue: string }): Promise<ClusterBackend> {
    const libraries = await loadLibraries();
    const keys = new RedisKeys(settings.queue);
    const redis = await connectRedis(libraries, url);
    try {
      const warnings = await checkRedis(redis, keys);
      // A client can do without the channel, since nodes also look for cancellations at each heartbeat.
      const noChannel = await channelProblem(redis, keys);
      if (noChannel) warnings.push({ code: "REDIS_SETTINGS", message: noChannel });
      const firstNode = await waitForNodes(redis, keys, settings, noChannel);
      if (firstNode.protocol !== PROTOCOL_VERSION) {
        const message = `The node "${firstNode.identity.node}" speaks another protocol. Upgrade the older side.`;
        throw new RollpoolError("PROTOCOL_ERROR", message);
      }
      const inboxReader = await connectRedis(libraries, url);
      const { reconnectTimeoutMs } = settings;
      return new ClusterBackend({ libraries, redis, inboxReader, keys, firstNode, reconnectTimeoutMs, warnings });
    } catch (error) {
      redis.disconnect();
      throw redisError(redis, error);
    }
  }

  private constructor({ libraries, redis, inboxReader, keys, firstNode, reconnectTimeoutMs, warnings }: ClusterParts) {
    super();
    this.info = JSON.parse(firstNode.info);
    this.limits = limitsSchema.strip().parse(JSON.parse(firstNode.limits));
    this.capabilities = usableOverNetwork(firstNode.capabilities);
    this.#keys = keys;
    this.#nodes = [firstNode];
    this.#identity = firstNode.identity;
    this.#reconnectTimeoutMs = reconnectTimeoutMs;
    this.#redis = unref(redis);
    this.#inboxReader = unref(inboxReader);
    this.#warnings = warnings;
    this.#inboxes = new InboxWriter(redis);
    this.#jobs = new JobQueue(libraries, redis, keys);
    this.#outgoing = new OutgoingCalls(this.limits, this.events, "The nodes do");
    this.#replies = new RemoteReplies(this.limits, (notice) => this.emitNotice(notice));
    inboxReader.on("ready", () => {
      this.#reconnections++;
    });
    void readInbox(inboxReader, keys.inbox(this.#id), (frame) => this.#receive(frame));
  }

  stats(): PoolStats {
    return sumStats(this.#nodes.map(({ identity, stats }) => [identity.node, JSON.parse(stats)]));
  }

  get #allowedModels(): string[] {
    return this.#nodes.flatMap((node) => node.allowed_models);
  }

  callsElsewhere(route: HttpRoute): boolean {
    return isCalledByPeer(route, this.#allowedModels);
  }

  override runGroup(requestId: string, call: Call, group: GroupRequest, attempt = 1): Promise<Buffer> {
    return this.#inputs.send(requestId, group, () => super.runGroup(requestId, call, group, attempt));
  }

  protected submit(request_id: string, call: Call | undefined, request: Request, attempt: number): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw closed();
      for (const warning of this.#warnings.splice(0)) this.events.emit("notice", warning);
      if (this.#pending.size >= this.limits.maxPendingGroups) throw tooManyGroups(this.limits);
      if (call && !this.#calls.has(call))
        this.#calls.open(this.#outgoing.prepare(call, this.#allowedModels, this.capabilities));
      const frame = { ...request, request_id, attempt };
      this.#pending.set(request_id, { frame, missingBeats: 0, resolve, reject });
      this.#outageTimer.ref();
      this.#addJob(frame);
    });
  }

  #addJob(request: RequestFrame): void {
    const frame = this.#replies.prepare(request);
    const data = { caller: this.#id, identity: this.#identity, capabilities: [...NETWORK_CAPABILITIES], frame };
    this.#jobs.add(frame.request_id, data);
  }

  cancel(requestId: string): void {
    this.#inputs.cancel(requestId);
    const pending = this.#take(requestId);
    if (!pending) return;
    this.#jobs.cancel(requestId);
    pending.reject(cancelled());
  }

  release(call: Call): void {
    this.#calls.release(call);
  }

  #take(requestId: string): PendingRequest | undefined {
    const pending = this.#pending.get(requestId);
    this.#pending.delete(requestId);
    if (pending) this.#replies.forget(pending.frame);
    if (this.#pending.size === 0) this.#outageTimer.unref();
    return pending;
  }

  /** A failed write is ignored, because a node asks its question again and each heartbeat writes the settings again. */
  #send(frame: ToServer): void {
    if (isCallerAnswer(frame)) {
      void this.#inboxes.send(this.#keys.inbox(nodeIdOf(frame.request_id)), frame);
    } else if (frame.op === "open") {
      const key = this.#keys.callSettings(frame.body.call_id);
      this.#callSettings.set(key, frame.body.settings);
      this.#redis.set(key, frame.body.settings, "PX", CLIENT_TTL_MS).catch(() => {});
    } else if (frame.op === "release") {
      const key = this.#keys.callSettings(frame.body.call_id);
      this.#callSettings.delete(key);
      this.#redis.del(key).catch(() => {});
    }
  }

  #receive(unchecked: unknown): void {
    const frame = fromHostSchema.safeParse(unchecked).data;
    if (!frame) return;
    if (frame.op === "notice") this.#replies.receive(frame);
    if (isToCaller(frame)) this.#calls.receive(frame);
    else if (frame.op === "refused") this.#reportRefusedNode(frame.body);
    else if (frame.op === "progress") this.receiveProgress(frame);
    else if (frame.op === "result") this.#take(frame.request_id)?.resolve(frame.body);
    else if (frame.op === "error") this.#take(frame.request_id)?.reject(fromErrorRecord(frame.body));
  }

  /** A node that does not match the queue says so for each job that it had taken, and one notice is enough. */
  #reportRefusedNode(notice: { code: string; message: string }): void {
    if (notice.message !== this.#lastRefusal) this.events.emit("notice", notice);
    this.#lastRefusal = notice.message;
  }

  /** Writes back whatever Redis may have lost, so that a restart without persistence costs only time. */
  async #heartbeat(): Promise<void> {
    const requests = [...this.#pending.values()];
    await this.#renewKeys();
    const lost = await this.#findLostJobs(requests);
    await this.#addAgain(lost);
    this.#nodes = await readNodes(this.#redis, this.#keys);
    const liveIds = await this.#redis.smembers(this.#keys.nodes);
    this.#calls.abandonAdmissions((requestId) => !liveIds.includes(nodeIdOf(requestId)));
  }

  async #renewKeys(): Promise<void> {
    const commands = this.#redis.pipeline();
    commands.set(this.#keys.reconnections(this.#id), this.#reconnections, "PX", CLIENT_TTL_MS);
    for (const [key, settings] of this.#callSettings) commands.set(key, settings, "PX", CLIENT_TTL_MS);
    if (this.#pending.size > 0) {
      // While work is pending, a node of another environment must not take the queue over.
      commands.set(this.#keys.identity, JSON.stringify(this.#identity), "PX", NODE_TTL_MS, "NX");
    }
    const [refusal] = (await commands.exec())?.find(([error]) => error !== null) ?? [];
    this.#writeFailure = refusal ? redisError(this.#redis, refusal) : undefined;
  }

  /** Renews the requests' jobs, and returns the requests whose jobs are gone although no answer has come. */
  async #findLostJobs(requests: readonly PendingRequest[]): Promise<PendingRequest[]> {
    if (requests.length === 0) return [];
    const exists = await this.#jobs.renew(requests.map(({ frame }) => frame.request_id));
    for (const [index, pending] of requests.entries()) {
      pending.missingBeats = exists[index] ? 0 : pending.missingBeats + 1;
    }
    return requests.filter(({ missingBeats }) => missingBeats >= BEATS_UNTIL_LOST);
  }

  /** A job can be lost before it ever runs, so an attempt is counted only when a node says that it gave one up. */
  async #addAgain(lost: readonly PendingRequest[]): Promise<void> {
    if (lost.length === 0) return;
    const interrupted = await this.#jobs.interruptedAttempts(lost.map(({ frame }) => frame.request_id));
    for (const [index, pending] of lost.entries()) {
      if (!this.#pending.has(pending.frame.request_id)) continue;
      const attempt = Math.max(pending.frame.attempt, (interrupted[index] ?? 0) + 1);
      pending.frame = { ...pending.frame, attempt };
      pending.missingBeats = 0;
      this.#addJob(pending.frame);
    }
  }

  /** Gives up on the pending requests once there has been no usable Redis, or no node, for `reconnectTimeoutMs`. */
  #checkForOutage(): void {
    const outage = this.#outage();
    if (!outage || this.#pending.size === 0) {
      this.#outageBeats = 0;
      return;
    }
    this.#outageBeats++;
    const { code, problem } = outage;
    if (this.#outageBeats === BEATS_UNTIL_WAITING_NOTICE) {
      this.events.emit("notice", withMessage({ code }, words`${problem} Waiting.`));
    }
    if (this.#outageBeats * HEARTBEAT_MS > this.#reconnectTimeoutMs) {
      this.#rejectAll(code, words`Waited ${this.#reconnectTimeoutMs / 1000} s. ${problem}`);
    }
  }

  #outage(): { code: string; problem: MessageText } | undefined {
    if (this.#redis.status !== "ready") return { code: "HOST_UNAVAILABLE", problem: "Redis cannot be reached." };
    if (this.#writeFailure) return { code: this.#writeFailure.code, problem: this.#writeFailure.message };
    if (this.#nodes.length === 0) return { code: "NO_NODES", problem: noNodes(this.#keys, this.#lastRefusal) };
    return undefined;
  }

  #rejectAll(code: string, message: MessageText): void {
    for (const requestId of [...this.#pending.keys()]) {
      this.#jobs.cancel(requestId);
      this.#take(requestId)?.reject(new RollpoolError(code, message));
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#heartbeatTimer);
    clearInterval(this.#outageTimer);
    this.#calls.cancelAll();
    this.#rejectAll("CLOSED", closed().message);
    const keysDeleted = this.#redis.del(this.#keys.reconnections(this.#id), this.#keys.inbox(this.#id));
    await waitAtMost(HEARTBEAT_MS, Promise.all([keysDeleted, this.#jobs.close()]));
    this.#redis.disconnect();
    this.#inboxReader.disconnect();
    await this.#outgoing.close();
  }
}

/** The id of a question begins with the id of the node that asked it. */
function nodeIdOf(requestId: string): string {
  return requestId.split(".")[0] ?? "";
}
