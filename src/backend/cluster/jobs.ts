import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { DATA_TTL_MS, type Keys, PREFIX } from "./keys.js";
import type { Libraries } from "./redis.js";

/** A caller's side of the queue. */
export class Jobs {
  readonly #redis: Redis;
  readonly #keys: Keys;
  readonly #queue: Queue;
  readonly #toAdd = new Map<string, object>();

  constructor({ Queue }: Libraries, redis: Redis, keys: Keys) {
    this.#redis = redis;
    this.#keys = keys;
    // Nothing reads the queue's events, since results come by inbox.
    this.#queue = new Queue(keys.queue, { connection: redis, prefix: PREFIX, streams: { events: { maxLen: 100 } } });
    this.#queue.on("error", () => {});
  }

  /** The jobs of one turn of the loop are added together. One that is lost on the way is found by `renew`. */
  add(id: string, data: object): void {
    if (this.#toAdd.size === 0) setImmediate(() => this.#flush().catch(() => {}));
    this.#toAdd.set(id, data);
  }

  async #flush(): Promise<void> {
    const jobs = [...this.#toAdd];
    this.#toAdd.clear();
    if (jobs.length === 0) return;
    const opts = { removeOnComplete: true, removeOnFail: true };
    await this.#queue.addBulk(jobs.map(([jobId, data]) => ({ name: "request", data, opts: { ...opts, jobId } })));
    await this.renew(jobs.map(([id]) => id));
  }

  /** Keeps jobs from expiring, and says for each whether Redis still has it. */
  async renew(ids: readonly string[]): Promise<boolean[]> {
    const commands = this.#redis.pipeline();
    for (const id of ids) commands.pexpire(this.#keys.job(id), DATA_TTL_MS);
    const replies = await this.#keys.renewQueue(commands).exec();
    return ids.map((_, at) => replies?.[at]?.[1] === 1);
  }

  /** BullMQ cancels only within one process. The flag is for a node that has yet to start it, or misses the message. */
  cancel(id: string): void {
    if (this.#toAdd.delete(id)) return;
    const commands = this.#redis.pipeline().set(this.#keys.of("cancelled", id), "", "PX", DATA_TTL_MS);
    commands
      .publish(this.#keys.cancellations, id)
      .exec()
      .catch(() => {});
  }

  close(): Promise<void> {
    this.#toAdd.clear();
    return this.#queue.close();
  }
}
