import type { AllowedModel, ServerOptions } from "../../serve/core/options.js";
import { EnvServer } from "../../serve/env-server.js";
import { poolOptions } from "../flags/pool.js";
import { toMs } from "../flags/values.js";
import { runService, type ServiceFlags } from "./service.js";

type SameName =
  | "host"
  | "port"
  | "primeRl"
  | "tokenVar"
  | "openToAll"
  | "models"
  | "exposeHidden"
  | "feedsDir"
  | `max${"Concurrent" | "Queued" | "Connections" | "MessageBytes" | "Sessions"}`;

export interface ServeFlags extends ServiceFlags, Pick<ServerOptions, SameName> {
  owned?: boolean;
  allowHost?: string[];
  allowOrigin?: string[];
  allowModel?: AllowedModel[];
  sessionIdle?: number;
  stepTimeout?: number;
  drainTimeout?: number;
}

function serverOptions(flags: ServeFlags): ServerOptions {
  const { host, port, primeRl, tokenVar, openToAll, models, exposeHidden, feedsDir, limits, python } = flags;
  const { maxConcurrent, maxQueued, maxConnections, maxMessageBytes, maxSessions } = flags;
  return {
    ...poolOptions(flags),
    ...{ host, port, primeRl, tokenVar, openToAll, models, exposeHidden, feedsDir, limits, python },
    ...{ maxConcurrent, maxQueued, maxConnections, maxMessageBytes, maxSessions },
    allowHosts: flags.allowHost,
    allowOrigins: flags.allowOrigin,
    allowModels: flags.allowModel,
    sessionIdleMs: toMs(flags.sessionIdle),
    stepTimeoutMs: toMs(flags.stepTimeout),
    drainTimeoutMs: toMs(flags.drainTimeout),
  };
}

/** Runs `rollpool serve` until a signal, and returns its exit status. */
export function serve(id: string, flags: ServeFlags): Promise<number> {
  return runService(flags, async () => {
    const server = await EnvServer.start(id, flags.envArgs, serverOptions(flags));
    const ready = server.primeRlAddress === null ? server.url : `${server.url}\n${server.primeRlAddress}`;
    return { ready, pool: server, close: () => server.close() };
  });
}
