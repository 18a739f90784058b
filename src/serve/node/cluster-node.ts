import { hostname } from "node:os";
import type { Worker } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { readInbox } from "../../backend/cluster/inbox.js";
import {
  BEAT_MS,
  type Identity,
  Keys,
  mismatchOf,
  NODE_TTL_MS,
  type NodeCard,
  PREFIX,
  readIdentity,
} from "../../backend/cluster/keys.js";
import { connectRedis, every, type Libraries, loadLibraries, within } from "../../backend/cluster/redis.js";
import { poolOptionsSchema } from "../../backend/pool/options.js";
import { Pool } from "../../backend/pool/pool.js";
import { PROTOCOL_VERSION } from "../../backend/protocol/messages.js";
import { queueOption } from "../../backend/remote/options.js";
import { envToLoad } from "../../client/arguments.js";
import { RollpoolError } from "../../core/errors.js";
import { validateOptions, wholeNumber } from "../../core/validation.js";
import { NETWORK_CAPABILITIES } from "../../records/capabilities.js";
import { Share } from "../core/client-backend.js";
import { FairQueue } from "../core/fair-queue.js";
import { Inbound } from "../core/inbound.js";
import { serverOptionsSchema } from "../core/options.js";
import { Intake } from "../core/request-checker.js";
import { DataCheck } from "./data-check.js";
import { identityOf } from "./identity.js";
import { NodeWork } from "./work.js";

const { allowModels, drainTimeoutMs } = serverOptionsSchema.shape;
const optionsSchema = poolOptionsSchema.extend({
  redis: z.string(),
  queue: queueOption,
  name: z
    .string()
    .min(1)
    .max(200)
    .default(() => `${hostname()}-${process.pid}`),
  maxGroups: wholeNumber(1).default(128),
  allowModels,
  drainTimeoutMs,
});
type Settings = z.output<typeof optionsSchema>;

/** A dead node's jobs come back after the lease and at most two checks. However often that happens, none fails. */
const LEASES = { lockDuration: 8000, stalledInterval: 2000, maxStalledCount: Number.MAX_SAFE_INTEGER };

/** One machine's pool, working for a queue. Environment code never runs on the loop that renews its leases. */
export class ClusterNode {
  readonly pool: Pool;
  readonly name: string;
  /** Resolves if the queue turns out to belong to another environment, or to other data. The node then closes. */
  readonly refused: Promise<RollpoolError>;
  readonly #settings: Settings;
  readonly #keys: Keys;
  readonly #connections: [commands: Redis, inbox: Redis, messages: Redis];
  readonly #identity: Identity;
  readonly #inbound: Inbound;
  readonly #work: NodeWork;
  readonly #data: DataCheck;
  #refuse: (error: RollpoolError) => void = () => {};
  #worker: Worker | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;

  static async start(
    id: string,
    args: object | undefined,
    options: z.input<typeof optionsSchema>,
  ): Promise<ClusterNode> {
    const settings = validateOptions(optionsSchema, options, "The options of a node");
    const inbound = new Inbound(settings.allowModels, "relay");
    const [libraries, env] = [await loadLibraries(), await envToLoad(id, args, settings.limits.maxDepth)];
    const undo: (() => unknown)[] = [];
    const connect = async (): Promise<Redis> => {
      const redis = await connectRedis(libraries, settings.redis);
      undo.push(() => redis.disconnect());
      return redis;
    };
    try {
      const connections: [Redis, Redis, Redis] = [await connect(), await connect(), await connect()];
      const pool = await Pool.open(env, settings);
      undo.push(() => pool.close());
      const identity = await identityOf(settings.name, env.env, pool.info);
      const node = new ClusterNode(pool, settings, connections, identity, inbound);
      await node.#join(libraries);
      return node;
    } catch (error) {
      await Promise.allSettled(undo.map(async (step) => step()));
      throw error;
    }
  }

  private constructor(
    pool: Pool,
    settings: Settings,
    connections: [Redis, Redis, Redis],
    identity: Identity,
    inbound: Inbound,
  ) {
    this.pool = pool;
    this.name = settings.name;
    this.refused = new Promise((resolve) => (this.#refuse = resolve));
    this.refused.then(() => this.close()).catch(() => {});
    this.#settings = settings;
    this.#keys = new Keys(settings.queue);
    this.#connections = connections;
    this.#identity = identity;
    this.#inbound = inbound;
    // BullMQ bounds what a node takes, so nothing waits here.
    const unbounded = Number.POSITIVE_INFINITY;
    const shared = { pool, intake: new Intake(pool), queue: new FairQueue(unbounded), maxQueued: unbounded };
    const [redis] = connections;
    this.#data = new DataCheck(pool, redis, this.#keys, this.name);
    this.#work = new NodeWork({
      redis,
      keys: this.#keys,
      identity,
      inbound,
      data: this.#data,
      refuse: this.#refuse,
      newShare: () => new Share(shared),
    });
  }

  async #join({ Worker }: Libraries): Promise<void> {
    const [redis, inbox, messages] = this.#connections;
    const work = this.#work;
    await this.#claim();
    await this.#data.confirmAll();
    await this.#announce();
    await messages.on("message", (_, jobId) => work.cancel(jobId)).subscribe(this.#keys.cancellations);
    void readInbox(
      inbox.on("ready", () => work.askAgain()),
      this.#keys.of("inbox", work.id),
      (frame) => work.receive(frame),
    );
    const options = {
      connection: redis,
      prefix: PREFIX,
      concurrency: this.#settings.maxGroups,
      runRetryDelay: BEAT_MS,
      ...LEASES,
    };
    this.#worker = new Worker(this.#keys.queue, (job) => work.run(job.data, job.attemptsStarted), options).on(
      "error",
      () => {},
    );
    this.#timer = every(BEAT_MS, async () => {
      await work.check();
      if (!this.#closing) await this.#announce().catch((error) => RollpoolError.is(error) && this.#refuse(error));
    });
  }

  /** The first node's identity is the queue's, for as long as a node or a busy caller renews it. */
  async #claim(): Promise<void> {
    const [[redis], keys] = [this.#connections, this.#keys];
    await redis.set(keys.identity, JSON.stringify(this.#identity), "PX", NODE_TTL_MS, "NX");
    const mismatch = mismatchOf(this.#identity, readIdentity(await redis.get(keys.identity)) ?? this.#identity);
    if (mismatch) throw mismatch;
  }

  async #announce(): Promise<void> {
    const [[redis], keys, { id }] = [this.#connections, this.#keys, this.#work];
    await this.#claim();
    const card: NodeCard = {
      protocol: PROTOCOL_VERSION,
      capabilities: [...NETWORK_CAPABILITIES],
      identity: this.#identity,
      info: JSON.stringify(this.pool.info),
      limits: JSON.stringify(this.pool.limits),
      allowed_models: this.#inbound.allowedModels,
      stats: JSON.stringify(this.pool.stats()),
    };
    const commands = redis
      .multi()
      .set(keys.of("node", id), JSON.stringify(card), "PX", NODE_TTL_MS)
      .sadd(keys.nodes, id);
    for (const key of [keys.nodes, keys.identity, keys.data]) commands.pexpire(key, NODE_TTL_MS);
    await keys.renewQueue(commands).exec();
  }

  /** Takes no more jobs, and lets those that it has finish. What is cut short runs on another node. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const [redis] = this.#connections;
    const drained = this.#worker?.close();
    await within(drained, this.#settings.drainTimeoutMs);
    await this.#work.close();
    await within(drained, BEAT_MS);
    clearInterval(this.#timer);
    await within(this.#leave(redis), BEAT_MS);
    for (const connection of this.#connections) connection.disconnect();
    await this.pool.close();
  }

  /** The last node to leave frees the queue at once for a new version of the environment. */
  async #leave(redis: Redis): Promise<void> {
    const keys = this.#keys;
    await keys.renewQueue(redis.multi().del(keys.of("node", this.#work.id)).srem(keys.nodes, this.#work.id)).exec();
    const own = !mismatchOf(this.#identity, readIdentity(await redis.get(keys.identity)) ?? this.#identity);
    if (own && (await redis.scard(keys.nodes)) === 0) await redis.del(keys.identity, keys.data);
  }
}
