import type { Redis } from "ioredis";
import { type Keys, NODE_TTL_MS, nodeMismatch } from "../../backend/cluster/keys.js";
import type { Backend } from "../../records/backend.js";
import type { Description, SelectionRequest } from "../../records/selection.js";

const REMEMBERED = 256;

/**
 * Holds a node's rows against those of the first node that described the same selection. It builds nothing that no
 * caller has asked for, so a node with other data is found when it joins a queue in use, or before its first group.
 */
export class DataCheck {
  readonly #pool: Backend;
  readonly #redis: Redis;
  readonly #keys: Keys;
  readonly #node: string;
  readonly #confirmed = new Map<string, Promise<unknown>>();
  #requests = 0;

  constructor(pool: Backend, redis: Redis, keys: Keys, node: string) {
    this.#pool = pool;
    this.#redis = redis;
    this.#keys = keys;
    this.#node = node;
  }

  async confirmAll(): Promise<void> {
    for (const key of await this.#redis.hkeys(this.#keys.data)) {
      const [split, shuffle_seed, limit] = JSON.parse(key);
      await this.confirm({ split, shuffle_seed, limit });
    }
  }

  /** Rejects with `NODE_MISMATCH`. */
  confirm(selection: SelectionRequest): Promise<unknown> {
    const describe = (): Promise<Description> =>
      this.#pool.describe(`data.${++this.#requests}`, { selection, offset: 0 });
    return this.#once(selection, describe);
  }

  /** For a description that this node is about to give. */
  async record(asked: SelectionRequest, description: Description): Promise<void> {
    const { split, shuffle_seed, count: limit } = description.selection;
    for (const selection of [asked, { split, shuffle_seed, limit }])
      await this.#once(selection, async () => description);
  }

  #once({ split, shuffle_seed, limit }: SelectionRequest, describe: () => Promise<Description>): Promise<unknown> {
    const key = JSON.stringify([split, shuffle_seed, limit]);
    const known = this.#confirmed.get(key);
    if (known) return known;
    const confirming = describe().then(({ fingerprint }) => this.#compare(key, fingerprint));
    if (this.#confirmed.size >= REMEMBERED) this.#confirmed.clear();
    this.#confirmed.set(key, confirming);
    confirming.catch(() => this.#confirmed.delete(key));
    return confirming;
  }

  async #compare(key: string, fingerprint: string): Promise<void> {
    const { data } = this.#keys;
    await this.#redis.multi().hsetnx(data, key, `${fingerprint} ${this.#node}`).pexpire(data, NODE_TTL_MS).exec();
    const [first = fingerprint, ...name] = (await this.#redis.hget(data, key))?.split(" ") ?? [];
    if (first !== fingerprint) throw nodeMismatch(this.#node, "other data", name.join(" "));
  }
}
