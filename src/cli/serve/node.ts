import type { AllowedModel } from "../../serve/core/options.js";
import { ClusterNode } from "../../serve/node/cluster-node.js";
import { poolOptions } from "../flags/pool.js";
import { toMs } from "../flags/values.js";
import { runService, type ServiceFlags } from "./service.js";

export interface NodeFlags extends ServiceFlags {
  redis: string;
  queue: string;
  name?: string;
  maxGroups?: number;
  allowModel?: AllowedModel[];
  drainTimeout?: number;
}

/** Runs `rollpool node` until a signal, and returns its exit status. */
export function node(id: string, flags: NodeFlags): Promise<number> {
  const { redis, queue, name, maxGroups, limits, python, allowModel: allowModels } = flags;
  return runService(flags, async () => {
    const options = { redis, queue, name, maxGroups, limits, allowModels, drainTimeoutMs: toMs(flags.drainTimeout) };
    const started = await ClusterNode.start(id, flags.envArgs, { ...poolOptions(flags), ...options, python });
    const { pool } = started;
    const watched = { stats: () => pool.stats(), on: pool.events.on.bind(pool.events) };
    return { ready: started.name, pool: watched, failed: started.refused, close: () => started.close() };
  });
}
