// Everything that a cluster keeps in Redis. Each key expires unless someone who is alive renews it.

import type { ChainableCommander, Redis } from "ioredis";
import { z } from "zod";
import { RollpoolError } from "../../core/errors.js";
import { tryParseJson } from "../../core/json.js";
import { capabilitiesSchema } from "../protocol/network.js";

export const BEAT_MS = 1000;
/** How long a silent node counts as there. */
export const NODE_TTL_MS = 10_000;
/** How long nodes go on with the work of a silent caller. */
export const CALLER_TTL_MS = 30_000;
/** For jobs, inboxes and the queue itself. */
export const DATA_TTL_MS = 600_000;
export const PREFIX = "rollpool";

/** BullMQ's own keys, which it would keep for ever. */
const QUEUE_KEYS = ["wait", "active", "id", "meta", "events", "marker", "stalled", "failed", "completed"];

export class Keys {
  readonly queue: string;
  /** What its nodes must all be running. */
  readonly identity: string;
  /** A hash of the fingerprints of the selections that have been described. */
  readonly data: string;
  readonly nodes: string;
  /** A channel of the ids of cancelled jobs. */
  readonly cancellations: string;
  readonly #base: string;

  constructor(queue: string) {
    this.queue = queue;
    this.#base = `${PREFIX}:${queue}:`;
    this.identity = `${this.#base}own:identity`;
    this.data = `${this.#base}own:data`;
    this.nodes = `${this.#base}own:nodes`;
    this.cancellations = `${this.#base}own:cancellations`;
  }

  job(id: string): string {
    return this.#base + id;
  }

  /** `call` holds a call's settings, `caller` how often a caller has connected, and `inbox` a list of frames. */
  of(kind: "node" | "caller" | "call" | "inbox" | "cancelled", id: string): string {
    return `${this.#base}own:${kind}:${id}`;
  }

  renewQueue(commands: ChainableCommander): ChainableCommander {
    for (const name of QUEUE_KEYS) commands.pexpire(this.#base + name, DATA_TTL_MS);
    return commands;
  }
}

const identitySchema = z.object({
  node: z.string(),
  rollpool: z.string(),
  code: z.string(),
  args: z.string(),
});
export type Identity = z.infer<typeof identitySchema>;

export function readIdentity(text: string | null): Identity | undefined {
  return identitySchema.safeParse(tryParseJson(text ?? "")).data;
}

const PARTS = { rollpool: "another version of rollpool", code: "other code", args: "other arguments" };

/** Undefined if the two may serve one queue. */
export function mismatchOf(own: Identity, other: Identity): RollpoolError | undefined {
  const [, what] = Object.entries(PARTS).find(([part]) => Reflect.get(own, part) !== Reflect.get(other, part)) ?? [];
  return what === undefined ? undefined : nodeMismatch(own.node, what, other.node);
}

export function nodeMismatch(node: string, what: string, first: string): RollpoolError {
  const message = `The node "${node}" has ${what} than "${first}", which this queue was started with.`;
  return new RollpoolError("NODE_MISMATCH", `${message} Make them alike, or use another queue.`);
}

/** What a node says of itself. `info`, `limits` and `stats` are JSON. */
const cardSchema = z.object({
  protocol: z.int(),
  capabilities: capabilitiesSchema,
  identity: identitySchema,
  info: z.string(),
  limits: z.string(),
  allowed_models: z.array(z.string()),
  stats: z.string(),
});
export type NodeCard = z.infer<typeof cardSchema>;

export async function readCards(redis: Redis, keys: Keys): Promise<NodeCard[]> {
  const ids = await redis.smembers(keys.nodes);
  const texts = ids.length === 0 ? [] : await redis.mget(ids.map((id) => keys.of("node", id)));
  const gone = ids.filter((_, at) => texts[at] === null);
  if (gone.length > 0) await redis.srem(keys.nodes, gone);
  return texts.flatMap((text) => cardSchema.safeParse(tryParseJson(text ?? "")).data ?? []);
}

/** A job's data. Its id is its `request_id`, after its caller's. */
export const jobSchema = z.object({
  caller: z.string().max(100),
  identity: identitySchema,
  capabilities: capabilitiesSchema,
  frame: z.unknown(),
});
