import { hostname } from "node:os";
import type { Worker } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { readInbox } from "../../backend/cluster/inbox.js";
import type { NodeIdentity } from "../../backend/cluster/node-identity.js";
import type { NodeStatus } from "../../backend/cluster/node-status.js";
import { connectRedis, type Libraries, loadLibraries } from "../../backend/cluster/redis.js";
import { KEY_PREFIX, RedisKeys } from "../../backend/cluster/redis-keys.js";
import { HEARTBEAT_MS, onEachHeartbeat, waitAtMost } from "../../backend/cluster/timing.js";
import { poolOptionsSchema } from "../../backend/pool/options.js";
import { Pool } from "../../backend/pool/pool.js";
import { PROTOCOL_VERSION } from "../../backend/protocol/messages.js";
import { queueOption } from "../../backend/remote/options.js";
import { envToLoad } from "../../client/arguments.js";
import { RollpoolError } from "../../core/errors.js";
import { validateOptions, wholeNumber } from "../../core/validation.js";
import { NETWORK_CAPABILITIES } from "../../records/capabilities.js";
import { ClientBackend } from "../core/client-backend.js";
import { FairQueue } from "../core/fair-queue.js";
import { ModelAllowlist } from "../core/model-allowlist.js";
import { serverOptionsSchema } from "../core/options.js";
import { RequestChecker } from "../core/request-checker.js";
import { DataCheck } from "./data-check.js";
import { identityOf } from "./identity.js";
import { JobRunner } from "./job-runner.js";
import { Membership } from "./membership.js";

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

/**
 * BullMQ queues a dead node's jobs again once their locks have expired and it has checked for that at most twice.
 * A job never fails for this reason, however often it happens.
 */
const JOB_LOCKS = { lockDuration: 8000, stalledInterval: 2000, maxStalledCount: Number.MAX_SAFE_INTEGER };

/** Reading an inbox and subscribing to a channel each take a connection for themselves. */
type Connections = Record<"commands" | "inboxReader" | "subscriber", Redis>;

/** One machine's pool, working for a queue. Environment code runs in workers, so it cannot delay a lock's renewal. */
export class ClusterNode {
  readonly pool: Pool;
  readonly name: string;
  /** Resolves if the queue turns out to belong to another environment, or to other data. The node then closes. */
  readonly refused: Promise<RollpoolError>;
  readonly #settings: Settings;
  readonly #keys: RedisKeys;
  readonly #connections: Connections;
  readonly #identity: NodeIdentity;
  readonly #allowlist: ModelAllowlist;
  readonly #jobs: JobRunner;
  readonly #dataCheck: DataCheck;
  readonly #membership: Membership;
  #onMismatch: (error: RollpoolError) => void = () => {};
  #queueWorker: Worker | undefined;
  #heartbeatTimer: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;

  static async start(
    id: string,
    args: object | undefined,
    options: z.input<typeof optionsSchema>,
  ): Promise<ClusterNode> {
    const settings = validateOptions(optionsSchema, options, "The options of a node");
    const allowlist = new ModelAllowlist(settings.allowModels, "relay");
    const libraries = await loadLibraries();
    const env = await envToLoad(id, args, settings.limits.maxDepth);
    const undoSteps: (() => unknown)[] = [];
    const connect = async (): Promise<Redis> => {
      const redis = await connectRedis(libraries, settings.redis);
      undoSteps.push(() => redis.disconnect());
      return redis;
    };
    try {
      const connections = { commands: await connect(), inboxReader: await connect(), subscriber: await connect() };
      const pool = await Pool.open(env, settings);
      undoSteps.push(() => pool.close());
      const identity = await identityOf(settings.name, env.env, pool.info);
      const node = new ClusterNode(pool, settings, connections, identity, allowlist);
      await node.#join(libraries);
      return node;
    } catch (error) {
      await Promise.allSettled(undoSteps.map(async (step) => step()));
      throw error;
    }
  }

  private constructor(
    pool: Pool,
    settings: Settings,
    connections: Connections,
    identity: NodeIdentity,
    allowlist: ModelAllowlist,
  ) {
    this.pool = pool;
    this.name = settings.name;
    this.refused = new Promise((resolve) => {
      this.#onMismatch = resolve;
    });
    this.refused.then(() => this.close()).catch(() => {});
    this.#settings = settings;
    this.#keys = new RedisKeys(settings.queue);
    this.#connections = connections;
    this.#identity = identity;
    this.#allowlist = allowlist;
    // BullMQ bounds how many jobs a node takes, so the node's own queue needs no bound.
    const unbounded = Number.POSITIVE_INFINITY;
    const shared = { pool, checker: new RequestChecker(pool), queue: new FairQueue(unbounded), maxQueued: unbounded };
    const redis = connections.commands;
    this.#dataCheck = new DataCheck(pool, redis, this.#keys, this.name);
    this.#jobs = new JobRunner({
      redis,
      keys: this.#keys,
      identity,
      allowlist,
      dataCheck: this.#dataCheck,
      onMismatch: this.#onMismatch,
      newClientBackend: () => new ClientBackend(shared),
    });
    this.#membership = new Membership(redis, this.#keys, this.#jobs.nodeId, identity);
  }

  async #join(libraries: Libraries): Promise<void> {
    await this.#membership.claimQueue();
    await this.#dataCheck.confirmAll();
    await this.#membership.announce(this.#status());
    await this.#listenToClients();
    this.#takeJobs(libraries);
    this.#heartbeatTimer = onEachHeartbeat(() => this.#heartbeat());
  }

  async #listenToClients(): Promise<void> {
    const { inboxReader, subscriber } = this.#connections;
    subscriber.on("message", (_channel, jobId) => this.#jobs.cancel(jobId));
    await subscriber.subscribe(this.#keys.cancellations);
    inboxReader.on("ready", () => this.#jobs.repeatQuestions());
    void readInbox(inboxReader, this.#keys.inbox(this.#jobs.nodeId), (frame) => this.#jobs.receive(frame));
  }

  #takeJobs({ Worker }: Libraries): void {
    this.#queueWorker = new Worker(this.#keys.queue, (job) => this.#jobs.run(job.data, job.attemptsStarted), {
      connection: this.#connections.commands,
      prefix: KEY_PREFIX,
      concurrency: this.#settings.maxGroups,
      runRetryDelay: HEARTBEAT_MS,
      ...JOB_LOCKS,
    });
    // BullMQ reports each failed command while Redis is away, and tries again by itself.
    this.#queueWorker.on("error", () => {});
  }

  async #heartbeat(): Promise<void> {
    await this.#jobs.catchUp();
    if (this.#closing) return;
    try {
      await this.#membership.announce(this.#status());
    } catch (thrown) {
      // Any other error comes from Redis, and the next heartbeat tries again.
      if (RollpoolError.is(thrown)) this.#onMismatch(thrown);
    }
  }

  #status(): NodeStatus {
    return {
      protocol: PROTOCOL_VERSION,
      capabilities: [...NETWORK_CAPABILITIES],
      identity: this.#identity,
      info: JSON.stringify(this.pool.info),
      limits: JSON.stringify(this.pool.limits),
      allowed_models: this.#allowlist.baseUrls,
      stats: JSON.stringify(this.pool.stats()),
    };
  }

  /** Takes no more jobs, and lets those that it has finish. A job that is cut short runs on another node. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const drained = this.#queueWorker?.close();
    await waitAtMost(this.#settings.drainTimeoutMs, drained);
    await this.#jobs.close();
    await waitAtMost(HEARTBEAT_MS, drained);
    clearInterval(this.#heartbeatTimer);
    await waitAtMost(HEARTBEAT_MS, this.#membership.leave());
    for (const connection of Object.values(this.#connections)) connection.disconnect();
    await this.pool.close();
  }
}
