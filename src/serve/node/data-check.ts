import type { Redis } from "ioredis";
import { nodeMismatch } from "../../backend/cluster/node-identity.js";
import type { RedisKeys } from "../../backend/cluster/redis-keys.js";
import { NODE_TTL_MS } from "../../backend/cluster/timing.js";
import type { Backend } from "../../records/backend.js";
import { digest } from "../../records/identity.js";
import type { Description, SelectionRequest } from "../../records/selection.js";

const MAX_REMEMBERED = 256;

/**
 * Compares a node's rows with those of the first node that described the same selection. It builds only selections that
 * a client has asked for, so a node with other data is found when it joins a queue in use, or before its first group.
 */
export class DataCheck {
  readonly #pool: Backend;
  readonly #redis: Redis;
  readonly #keys: RedisKeys;
  readonly #node: string;
  readonly #confirmed = new Map<string, Promise<unknown>>();
  #requestCount = 0;

  constructor(pool: Backend, redis: Redis, keys: RedisKeys, node: string) {
    this.#pool = pool;
    this.#redis = redis;
    this.#keys = keys;
    this.#node = node;
  }

  /** Confirms every selection that the queue's other nodes have described. */
  async confirmAll(): Promise<void> {
    for (const key of await this.#redis.hkeys(this.#keys.fingerprints)) {
      const [split, shuffle_seed, limit] = JSON.parse(key);
      await this.confirm({ split, shuffle_seed, limit });
    }
  }

  /** Rejects with `NODE_MISMATCH` if this node selects other rows than the first node did. */
  confirm(selection: SelectionRequest): Promise<unknown> {
    return this.#compareOnce(selection, () => this.#describe(selection));
  }

  /** Like `confirm`, but asks a worker even if the selection has been confirmed before. */
  async confirmAgain(selection: SelectionRequest): Promise<void> {
    await this.#compare(keyOf(selection), await this.#describe(selection));
  }

  #describe(selection: SelectionRequest): Promise<Description> {
    this.#requestCount++;
    return this.#pool.describe(`data.${this.#requestCount}`, { selection, offset: 0 });
  }

  /** Checks and records a description that this node is about to give to a client. */
  async record(asked: SelectionRequest, description: Description): Promise<void> {
    await this.#compareOnce(asked, async () => description);
    // Later requests name the same selection by the number of rows that it turned out to have.
    const { split, shuffle_seed, count: limit } = description.selection;
    await this.#compareOnce({ split, shuffle_seed, limit }, async () => description);
  }

  #compareOnce(selection: SelectionRequest, describe: () => Promise<Description>): Promise<unknown> {
    const key = keyOf(selection);
    const known = this.#confirmed.get(key);
    if (known) return known;
    const confirming = describe().then((description) => this.#compare(key, description));
    if (this.#confirmed.size >= MAX_REMEMBERED) this.#confirmed.clear();
    this.#confirmed.set(key, confirming);
    confirming.catch(() => this.#confirmed.delete(key));
    return confirming;
  }

  async #compare(key: string, { fingerprint: ofRows, task_hashes }: Description): Promise<void> {
    const fingerprint = task_hashes ? digest(JSON.stringify([ofRows, task_hashes])) : ofRows;
    const { fingerprints } = this.#keys;
    // An entry is a fingerprint, a space, and the name of the node that gave it.
    const ownEntry = `${fingerprint} ${this.#node}`;
    await this.#redis.multi().hsetnx(fingerprints, key, ownEntry).pexpire(fingerprints, NODE_TTL_MS).exec();
    const firstEntry = (await this.#redis.hget(fingerprints, key)) ?? ownEntry;
    const [firstFingerprint, ...nameParts] = firstEntry.split(" ");
    if (firstFingerprint !== fingerprint) throw nodeMismatch(this.#node, "other data", nameParts.join(" "));
  }
}

function keyOf({ split, shuffle_seed, limit }: SelectionRequest): string {
  return JSON.stringify([split, shuffle_seed, limit]);
}
