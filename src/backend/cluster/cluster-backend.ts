import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { cancelled, closed, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import { type Limits, limitsSchema, tooManyGroups } from "../../core/limits.js";
import { type MessageText, withMessage, words } from "../../core/wording.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import type { Call } from "../../records/call.js";
import { type Capabilities, NETWORK_CAPABILITIES, usableOverNetwork } from "../../records/capabilities.js";
import { PoolEmitter, type PoolStats } from "../pool/events.js";
import { sumStats } from "../pool/stats.js";
import {
  type Answer,
  isToCaller,
  PROTOCOL_VERSION,
  type Request,
  type RequestFrame,
  type ToServer,
} from "../protocol/messages.js";
import { fromHostSchema } from "../protocol/network.js";
import { PeerCalls } from "../protocol/peer-calls.js";
import { RequestBackend } from "../protocol/request-backend.js";
import type { ConnectSettings } from "../remote/options.js";
import { Outbound } from "../remote/outbound.js";
import { post, readInbox } from "./inbox.js";
import { Jobs } from "./jobs.js";
import { BEAT_MS, CALLER_TTL_MS, Keys, NODE_TTL_MS, type NodeCard, readCards } from "./keys.js";
import { connectRedis, every, type Libraries, loadLibraries, unref, within } from "./redis.js";
import { noNodes, waitForNodes } from "./waiting.js";

interface Pending {
  frame: RequestFrame;
  /** Beats in a row at which Redis had no job for it. Its answer may be on the way at the first. */
  missing: number;
  resolve(answer: Answer): void;
  reject(error: RollpoolError): void;
}

/** A back end over a queue's nodes. Delivery is at least once, and the first answer to a request is the one kept. */
export class ClusterBackend extends RequestBackend implements Backend {
  readonly info: EnvInfo;
  readonly limits: Limits;
  readonly capabilities: Capabilities;
  readonly events = new PoolEmitter();
  readonly #id = randomUUID().slice(-12);
  readonly #keys: Keys;
  readonly #redis: Redis;
  readonly #reader: Redis;
  readonly #jobs: Jobs;
  readonly #outbound: Outbound;
  readonly #calls = new PeerCalls((frame) => this.#send(frame));
  /** The settings of open calls, by their keys. */
  readonly #settings = new Map<string, string>();
  readonly #pending = new Map<string, Pending>();
  readonly #identity: NodeCard["identity"];
  readonly #patienceMs: number;
  readonly #beats = every(BEAT_MS, () => this.#beat()).unref();
  /** The only handle that keeps the caller alive. */
  readonly #watch = setInterval(() => this.#checkNodes(), BEAT_MS).unref();
  #cards: NodeCard[];
  #connections = 0;
  #beatsWithoutNodes = 0;
  #lastNotice = "";
  #closed = false;

  static async connect(url: string, settings: ConnectSettings & { queue: string }): Promise<ClusterBackend> {
    const [libraries, keys] = [await loadLibraries(), new Keys(settings.queue)];
    const redis = await connectRedis(libraries, url);
    try {
      const card = await waitForNodes(redis, keys, settings);
      if (card.protocol !== PROTOCOL_VERSION)
        throw new RollpoolError(
          "PROTOCOL_ERROR",
          `The node "${card.identity.node}" speaks another protocol. Upgrade the older side.`,
        );
      return new ClusterBackend(
        libraries,
        [redis, await connectRedis(libraries, url)],
        keys,
        card,
        settings.reconnectTimeoutMs,
      );
    } catch (error) {
      redis.disconnect();
      throw error;
    }
  }

  private constructor(
    libraries: Libraries,
    [redis, reader]: [Redis, Redis],
    keys: Keys,
    card: NodeCard,
    patienceMs: number,
  ) {
    super();
    this.info = JSON.parse(card.info);
    this.limits = limitsSchema.strip().parse(JSON.parse(card.limits));
    this.capabilities = usableOverNetwork(card.capabilities);
    this.#keys = keys;
    this.#cards = [card];
    this.#identity = card.identity;
    this.#patienceMs = patienceMs;
    this.#redis = unref(redis);
    this.#reader = unref(reader).on("ready", () => this.#connections++);
    this.#jobs = new Jobs(libraries, redis, keys);
    this.#outbound = new Outbound(this.limits, this.events, "The nodes do");
    void readInbox(reader, keys.of("inbox", this.#id), (frame) => this.#receive(frame));
  }

  stats(): PoolStats {
    return sumStats(this.#cards.map(({ identity, stats }) => [identity.node, JSON.parse(stats)]));
  }

  protected submit(request_id: string, call: Call | undefined, request: Request, attempt: number): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw closed();
      if (this.#pending.size >= this.limits.maxPendingGroups) throw tooManyGroups(this.limits);
      if (call && !this.#calls.has(call))
        this.#calls.open(
          this.#outbound.prepare(
            call,
            this.#cards.flatMap((card) => card.allowed_models),
          ),
        );
      const frame = { ...request, request_id, attempt };
      this.#pending.set(request_id, { frame, missing: 0, resolve, reject });
      this.#watch.ref();
      this.#addJob(frame);
    });
  }

  #addJob(frame: RequestFrame): void {
    const data = { caller: this.#id, identity: this.#identity, capabilities: NETWORK_CAPABILITIES, frame };
    this.#jobs.add(frame.request_id, data);
  }

  cancel(requestId: string): void {
    const pending = this.#take(requestId);
    if (pending) this.#jobs.cancel(requestId);
    pending?.reject(cancelled());
  }

  release(call: Call): void {
    this.#calls.release(call);
  }

  #take(requestId: string): Pending | undefined {
    const pending = this.#pending.get(requestId);
    this.#pending.delete(requestId);
    if (this.#pending.size === 0) this.#watch.unref();
    return pending;
  }

  #send(frame: ToServer): void {
    let sent: Promise<unknown> | undefined;
    if (frame.op === "model_reply" || frame.op === "permit_reply")
      sent = post(this.#redis, this.#keys.of("inbox", frame.request_id.split(".")[0] ?? ""), frame);
    else if (frame.op === "open") {
      const key = this.#keys.of("call", frame.body.call_id);
      this.#settings.set(key, frame.body.settings);
      sent = this.#redis.set(key, frame.body.settings, "PX", CALLER_TTL_MS);
    } else if (frame.op === "release") {
      const key = this.#keys.of("call", frame.body.call_id);
      this.#settings.delete(key);
      sent = this.#redis.del(key);
    }
    sent?.catch(() => {});
  }

  #receive(given: unknown): void {
    const frame = fromHostSchema.safeParse(given).data;
    if (frame && isToCaller(frame)) this.#calls.receive(frame);
    else if (frame?.op === "refused") this.#noteOnce(frame.body);
    else if (frame?.op === "result") this.#take(frame.request_id)?.resolve(frame.body);
    else if (frame?.op === "error") this.#take(frame.request_id)?.reject(fromErrorRecord(frame.body));
  }

  /** A node that is refused says so for each job that it had taken. Those run elsewhere. */
  #noteOnce(notice: { code: string; message: string }): void {
    if (notice.message !== this.#lastNotice) this.events.emit("notice", notice);
    this.#lastNotice = notice.message;
  }

  /** Writes back whatever Redis may have lost, so a restart without persistence costs only time. */
  async #beat(): Promise<void> {
    const [keys, requests] = [this.#keys, [...this.#pending]];
    const commands = this.#redis.pipeline().set(keys.of("caller", this.#id), this.#connections, "PX", CALLER_TTL_MS);
    for (const [key, text] of this.#settings) commands.set(key, text, "PX", CALLER_TTL_MS);
    if (requests.length > 0) commands.set(keys.identity, JSON.stringify(this.#identity), "PX", NODE_TTL_MS, "NX");
    await commands.exec();
    const there = requests.length > 0 ? await this.#jobs.renew(requests.map(([id]) => id)) : [];
    for (const [at, [id, pending]] of requests.entries()) {
      pending.missing = there[at] ? 0 : pending.missing + 1;
      if (pending.missing <= 1 || !this.#pending.has(id)) continue;
      pending.missing = 0;
      pending.frame = { ...pending.frame, attempt: pending.frame.attempt + 1 };
      this.#addJob(pending.frame);
    }
    this.#cards = await readCards(this.#redis, keys);
  }

  #checkNodes(): void {
    const noRedis = this.#redis.status !== "ready";
    if (this.#pending.size === 0 || (this.#cards.length > 0 && !noRedis)) {
      this.#beatsWithoutNodes = 0;
      return;
    }
    const [code, what] = noRedis ? ["HOST_UNAVAILABLE", "Redis cannot be reached."] : ["NO_NODES", noNodes(this.#keys)];
    if (++this.#beatsWithoutNodes === 2) this.events.emit("notice", withMessage({ code }, words`${what} Waiting.`));
    if (this.#beatsWithoutNodes * BEAT_MS > this.#patienceMs)
      this.#rejectAll(code, words`Waited ${this.#patienceMs / 1000} s. ${what}`);
  }

  #rejectAll(code: string, message: MessageText): void {
    for (const id of [...this.#pending.keys()]) {
      this.#jobs.cancel(id);
      this.#take(id)?.reject(new RollpoolError(code, message));
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const timer of [this.#beats, this.#watch]) clearInterval(timer);
    this.#calls.cancelAll();
    this.#rejectAll("CLOSED", closed().message);
    const gone = this.#redis.del(this.#keys.of("caller", this.#id), this.#keys.of("inbox", this.#id));
    await within(Promise.all([gone, this.#jobs.close()]), BEAT_MS);
    for (const connection of [this.#redis, this.#reader]) connection.disconnect();
    await this.#outbound.close();
  }
}
