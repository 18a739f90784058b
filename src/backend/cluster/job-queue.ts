import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { capabilitiesSchema } from "../protocol/network.js";
import { nodeIdentitySchema } from "./node-identity.js";
import type { Libraries } from "./redis.js";
import { KEY_PREFIX, type RedisKeys } from "./redis-keys.js";
import { DATA_TTL_MS } from "./timing.js";

/** A job carries one request. The job's id is the `request_id` of its frame. */
export const jobSchema = z.object({
  /** The id of the client that added the job. */
  caller: z.string().max(100),
  /** The identity of the nodes that the client connected to. */
  identity: nodeIdentitySchema,
  /** The client's capabilities. */
  capabilities: capabilitiesSchema,
  frame: z.unknown(),
});
export type JobData = z.infer<typeof jobSchema>;

/** A client's side of the BullMQ queue. */
export class JobQueue {
  readonly #redis: Redis;
  readonly #keys: RedisKeys;
  readonly #queue: Queue;
  readonly #unsent = new Map<string, JobData>();

  constructor({ Queue }: Libraries, redis: Redis, keys: RedisKeys) {
    this.#redis = redis;
    this.#keys = keys;
    // Results come through an inbox, so nothing reads the queue's events and few need to be kept.
    const streams = { events: { maxLen: 100 } };
    // `checkRedis` has looked at the server, and BullMQ's own check would print its warnings.
    this.#queue = new Queue(keys.queue, { connection: redis, prefix: KEY_PREFIX, streams, skipVersionCheck: true });
    this.#queue.on("error", () => {});
  }

  /** The jobs of one turn of the event loop are sent together. If they are lost on the way, `renew` reports it. */
  add(id: string, data: JobData): void {
    if (this.#unsent.size === 0) setImmediate(() => this.#flush().catch(() => {}));
    this.#unsent.set(id, data);
  }

  async #flush(): Promise<void> {
    if (this.#unsent.size === 0) return;
    const ids = [...this.#unsent.keys()];
    const jobs = Array.from(this.#unsent, ([jobId, data]) => ({
      name: "request",
      data,
      opts: { jobId, removeOnComplete: true, removeOnFail: true },
    }));
    this.#unsent.clear();
    await this.#queue.addBulk(jobs);
    await this.renew(ids);
  }

  /** Keeps jobs from expiring, and says for each whether Redis still has it. */
  async renew(ids: readonly string[]): Promise<boolean[]> {
    const commands = this.#redis.pipeline();
    for (const id of ids) commands.pexpire(this.#keys.job(id), DATA_TTL_MS);
    const replies = await this.#keys.renewQueue(commands).exec();
    return ids.map((_, index) => replies?.[index]?.[1] === 1);
  }

  /** Gives, for each job, the number of its latest attempt that a node gave up, or 0 if no node has. */
  async interruptedAttempts(ids: readonly string[]): Promise<number[]> {
    const attempts = await this.#redis.mget(ids.map((id) => this.#keys.interrupted(id)));
    return attempts.map((attempt) => Number(attempt) || 0);
  }

  /**
   * BullMQ cancels a job only within one process, so the cancellation is published to the nodes. It is also kept under
   * a key, for a node that has yet to start the job or that misses the message.
   */
  cancel(id: string): void {
    if (this.#unsent.delete(id)) return;
    this.#redis
      .pipeline()
      .set(this.#keys.cancelled(id), "", "PX", DATA_TTL_MS)
      .publish(this.#keys.cancellations, id)
      .exec()
      .catch(() => {});
  }

  close(): Promise<void> {
    this.#unsent.clear();
    return this.#queue.close();
  }
}
