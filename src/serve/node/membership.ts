import type { Redis } from "ioredis";
import { mismatchOf, type NodeIdentity, parseIdentity } from "../../backend/cluster/node-identity.js";
import type { NodeStatus } from "../../backend/cluster/node-status.js";
import type { RedisKeys } from "../../backend/cluster/redis-keys.js";
import { NODE_TTL_MS } from "../../backend/cluster/timing.js";
import type { RollpoolError } from "../../core/errors.js";

/** Keeps the keys in Redis that make a node a member of its queue. */
export class Membership {
  readonly #redis: Redis;
  readonly #keys: RedisKeys;
  readonly #nodeId: string;
  readonly #identity: NodeIdentity;

  constructor(redis: Redis, keys: RedisKeys, nodeId: string, identity: NodeIdentity) {
    this.#redis = redis;
    this.#keys = keys;
    this.#nodeId = nodeId;
    this.#identity = identity;
  }

  /**
   * Gives the queue this node's identity if it has none, and rejects with `NODE_MISMATCH` if it has another.
   * The queue keeps an identity for as long as a node, or a client with pending work, renews it.
   */
  async claimQueue(): Promise<void> {
    await this.#redis.set(this.#keys.identity, JSON.stringify(this.#identity), "PX", NODE_TTL_MS, "NX");
    const mismatch = await this.#mismatchWithQueue();
    if (mismatch) throw mismatch;
  }

  /** Shows clients that this node is alive, and renews the keys that the queue's nodes share. */
  async announce(status: NodeStatus): Promise<void> {
    const keys = this.#keys;
    await this.claimQueue();
    const commands = this.#redis.multi();
    commands.set(keys.nodeStatus(this.#nodeId), JSON.stringify(status), "PX", NODE_TTL_MS);
    commands.sadd(keys.nodes, this.#nodeId);
    for (const key of [keys.nodes, keys.identity, keys.fingerprints]) commands.pexpire(key, NODE_TTL_MS);
    await keys.renewQueue(commands).exec();
  }

  /** The last node to leave frees the queue at once, so that a new version of the environment can take it. */
  async leave(): Promise<void> {
    const keys = this.#keys;
    const commands = this.#redis.multi().del(keys.nodeStatus(this.#nodeId)).srem(keys.nodes, this.#nodeId);
    await keys.renewQueue(commands).exec();
    if (await this.#mismatchWithQueue()) return;
    const nodesLeft = await this.#redis.scard(keys.nodes);
    if (nodesLeft === 0) await this.#redis.del(keys.identity, keys.fingerprints);
  }

  async #mismatchWithQueue(): Promise<RollpoolError | undefined> {
    const queueIdentity = parseIdentity(await this.#redis.get(this.#keys.identity));
    return queueIdentity && mismatchOf(this.#identity, queueIdentity);
  }
}
