import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Worker } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { InboxWriter, readInbox } from "../../backend/cluster/inbox.js";
import type { NodeIdentity } from "../../backend/cluster/node-identity.js";
import type { NodeStatus } from "../../backend/cluster/node-status.js";
import { connectRedis, type Libraries, loadLibraries } from "../../backend/cluster/redis.js";
import { channelProblem, checkRedis, redisError, refusalIn } from "../../backend/cluster/redis-faults.js";
import { KEY_PREFIX, RedisKeys } from "../../backend/cluster/redis-keys.js";
import { HEARTBEAT_MS, onEachHeartbeat, waitAtMost } from "../../backend/cluster/timing.js";
import { poolOptionsSchema } from "../../backend/pool/options.js";
import { Pool } from "../../backend/pool/pool.js";
import { PROTOCOL_VERSION } from "../../backend/protocol/messages.js";
import { queueOption } from "../../backend/remote/options.js";
import { envToLoad } from "../../client/arguments.js";
import { RollpoolError } from "../../core/errors.js";
import { MAX_BYTES } from "../../core/limits.js";
import { validateOptions, wholeNumber } from "../../core/validation.js";
import type { UserNotice } from "../../records/call.js";
import { NETWORK_CAPABILITIES } from "../../records/capabilities.js";
import { ClientBackend } from "../core/client-backend.js";
import { FairQueue } from "../core/fair-queue.js";
import { ModelAllowlist } from "../core/model-allowlist.js";
import { serverOptionsSchema } from "../core/options.js";
import { RequestChecker } from "../core/request-checker.js";
import { DataCheck } from "./data-check.js";
import { Diagnosis } from "./diagnosis.js";
import { identityOf } from "./identity.js";
import type { Inquiries } from "./inquiries.js";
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
  // A group that waits for its last rollout holds one slot, so it can take as many groups as slots to fill a server.
  maxGroups: wholeNumber(1).default(1024),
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
  /** Resolves if the queue turns out to have another environment or other data, or this node to be broken. It then closes. */
  readonly refused: Promise<RollpoolError>;
  readonly #id = randomUUID().slice(-12);
  readonly #settings: Settings;
  readonly #keys: RedisKeys;
  readonly #connections: Connections;
  readonly #identity: NodeIdentity;
  readonly #allowlist: ModelAllowlist;
  readonly #jobs: JobRunner;
  readonly #dataCheck: DataCheck;
  readonly #membership: Membership;
  readonly #inquiries: Inquiries;
  /** Nobody can listen to a node that is still starting, so these are given out at its first heartbeat. */
  #warnings: UserNotice[] = [];
  /** What was last reported to be wrong with Redis, until it takes writes again. */
  #redisProblem: string | undefined;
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
    if (settings.limits.maxGroupBytes > MAX_BYTES) {
      const message = `A group's results travel as one Redis value, so a node's limits.maxGroupBytes is at most ${MAX_BYTES}.`;
      throw new RollpoolError("INVALID_OPTIONS", message);
    }
    const allowlist = new ModelAllowlist(settings.allowModels, "relay");
    const libraries = await loadLibraries();
    const env = await envToLoad(id, args, settings);
    const undoSteps: (() => unknown)[] = [];
    const connect = async (): Promise<Redis> => {
      const redis = await connectRedis(libraries, settings.redis);
      undoSteps.push(() => redis.disconnect());
      return redis;
    };
    try {
      const connections = { commands: await connect(), inboxReader: await connect(), subscriber: await connect() };
      const warnings = await checkRedisForNode(connections.commands, new RedisKeys(settings.queue));
      const pool = await Pool.open(env, settings);
      undoSteps.push(() => pool.close());
      const identity = await identityOf(settings.name, env.env, pool.info);
      const node = new ClusterNode(pool, settings, connections, identity, allowlist);
      node.#warnings = warnings;
      await node.#join(libraries).catch((thrown) => {
        throw refusalIn(thrown) === undefined ? thrown : redisError(connections.commands, thrown);
      });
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
    const shared = {
      pool,
      checker: new RequestChecker(pool),
      queue: new FairQueue(unbounded),
      maxQueued: unbounded,
      maxHeldBytes: unbounded,
    };
    const redis = connections.commands;
    this.#dataCheck = new DataCheck(pool, redis, this.#keys, this.name);
    const common = { redis, keys: this.#keys, nodeId: this.#id, dataCheck: this.#dataCheck };
    const diagnosis = new Diagnosis({ ...common, pool, nodeName: this.name });
    this.#inquiries = diagnosis.inquiries;
    this.#jobs = new JobRunner({
      ...common,
      inboxes: new InboxWriter(redis),
      identity,
      allowlist,
      diagnosis,
      onMismatch: this.#onMismatch,
      newClientBackend: () => new ClientBackend(shared),
    });
    this.#membership = new Membership(redis, this.#keys, this.#id, identity);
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
    void readInbox(inboxReader, this.#keys.inbox(this.#id), (frame) => this.#jobs.receive(frame));
  }

  #takeJobs({ Worker }: Libraries): void {
    this.#queueWorker = new Worker(this.#keys.queue, (job) => this.#jobs.run(job.data, job.attemptsStarted), {
      connection: this.#connections.commands,
      prefix: KEY_PREFIX,
      concurrency: this.#settings.maxGroups,
      runRetryDelay: HEARTBEAT_MS,
      // `checkRedis` has looked at the server, and BullMQ's own check would print its warnings.
      skipVersionCheck: true,
      ...JOB_LOCKS,
    });
    // BullMQ reports each failed command while Redis is away, and tries again by itself.
    this.#queueWorker.on("error", () => {});
  }

  async #heartbeat(): Promise<void> {
    for (const warning of this.#warnings.splice(0)) this.pool.emitNotice(warning);
    await this.#jobs.catchUp();
    if (this.#closing) return;
    try {
      await this.#membership.announce(this.#status());
      this.#redisProblem = undefined;
      await this.#inquiries.answerOthers();
    } catch (thrown) {
      // Any other error comes from Redis, and the next heartbeat tries again.
      if (RollpoolError.is(thrown)) this.#onMismatch(thrown);
      else if (refusalIn(thrown) !== undefined) this.#reportRedis(redisError(this.#connections.commands, thrown));
    }
  }

  #reportRedis({ code, message }: RollpoolError): void {
    if (message !== this.#redisProblem) this.pool.emitNotice({ code, message: `${message} Waiting.` });
    this.#redisProblem = message;
  }

  #status(): NodeStatus {
    return {
      id: this.#id,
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
    this.#inquiries.close();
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

/** Rejects if a node cannot use this Redis, and otherwise resolves to warnings. */
async function checkRedisForNode(redis: Redis, keys: RedisKeys): Promise<UserNotice[]> {
  const warnings = await checkRedis(redis, keys);
  const noChannel = await channelProblem(redis, keys);
  if (noChannel) throw new RollpoolError("HOST_REFUSED", noChannel);
  return warnings;
}
