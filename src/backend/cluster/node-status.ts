import type { Redis } from "ioredis";
import { z } from "zod";
import { tryParseJson } from "../../core/json.js";
import { capabilitiesSchema } from "../protocol/network.js";
import { nodeIdentitySchema } from "./node-identity.js";
import type { RedisKeys } from "./redis-keys.js";

/** What a node writes about itself at each heartbeat. `info`, `limits` and `stats` are JSON. */
const nodeStatusSchema = z.object({
  protocol: z.int(),
  capabilities: capabilitiesSchema,
  identity: nodeIdentitySchema,
  info: z.string(),
  limits: z.string(),
  allowed_models: z.array(z.string()),
  stats: z.string(),
  /** The id under which it answers other nodes' inquiries. A node of release 0.1.0 answers none, and gives none. */
  id: z.string().optional(),
});
export type NodeStatus = z.infer<typeof nodeStatusSchema>;

/** Reads the status of each live node, and takes those whose status has expired out of the queue's set of nodes. */
export async function readNodes(redis: Redis, keys: RedisKeys): Promise<NodeStatus[]> {
  const ids = await redis.smembers(keys.nodes);
  if (ids.length === 0) return [];
  const texts = await redis.mget(ids.map((id) => keys.nodeStatus(id)));
  const expiredIds = ids.filter((_, index) => texts[index] === null);
  if (expiredIds.length > 0) await redis.srem(keys.nodes, expiredIds);
  return texts.flatMap((text) => nodeStatusSchema.safeParse(tryParseJson(text ?? "")).data ?? []);
}
