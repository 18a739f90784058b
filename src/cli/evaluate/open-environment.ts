import { setTimeout as sleep } from "node:timers/promises";
import type { BackendEnvironment } from "../../client/backend-environment.js";
import type { EnvironmentFlags } from "../flags/environment.js";
import { type PoolFlags, poolOptions } from "../flags/pool.js";
import { toMs } from "../flags/values.js";
import { nodeCommand } from "../hints.js";
import { logPoolEvents } from "../pool-log.js";
import { surviveStrays } from "../process.js";
import { log } from "../terminal.js";
import { UsageError } from "../usage-error.js";

export interface OpenEnvironment {
  env: BackendEnvironment;
  /** How busy each event loop that runs the environment has been, from 0 to 1. */
  loops(): number[];
}

export interface OpenFlags extends EnvironmentFlags, PoolFlags {
  connect?: string;
  queue?: string;
  tokenVar?: string;
  reconnectTimeout?: number;
  verbose?: boolean;
}

/** Loads the environment where the flags say, and imports only what that way needs. */
export async function openEnvironment(id: string | undefined, flags: OpenFlags): Promise<OpenEnvironment> {
  if (flags.connect !== undefined) return connectTo(flags.connect, id, flags);
  if (flags.queue !== undefined) throw new UsageError("--queue needs --connect redis://...");
  if (id === undefined)
    throw new UsageError("Name an environment, or a host with --connect. rollpool list shows the built-in ones.");
  const { envArgs, limits, python } = flags;
  const { numWorkers, ...supervision } = poolOptions(flags);
  if (numWorkers === 0) {
    if (Object.values(supervision).some((value) => value !== undefined))
      log("note: With -w 0 there are no workers, so the other pool flags do nothing.");
    const { loadInProcess } = await import("../../client/load-environment.js");
    const { StrayErrors } = await import("../../rollout/strays/stray-errors.js");
    const strays = new StrayErrors(log);
    surviveStrays(strays);
    const env = await loadInProcess(id, envArgs, { limits, python }, strays);
    const start = performance.eventLoopUtilization();
    return { env, loops: () => [performance.eventLoopUtilization(start).utilization] };
  }
  const { EnvClient } = await import("../../client/env-client.js");
  const env = await EnvClient.load(id, envArgs, { numWorkers, ...supervision, limits, python });
  logPoolEvents(env, flags.verbose === true);
  return { env, loops: () => env.stats().workers.flatMap((worker) => worker.loopUtilization ?? []) };
}

/** A pool ends a worker that does not close. In process, only this keeps a `close` hook from holding the command. */
const CLOSE_MS = 10_000;

export async function closeInTime(env: { close(): Promise<void> } | undefined): Promise<void> {
  const late = async (): Promise<void> => {
    await sleep(CLOSE_MS);
    log(`warning: The environment did not close within ${CLOSE_MS / 1000} s.`);
  };
  await Promise.race([env?.close(), late()]);
}

async function connectTo(url: string, id: string | undefined, flags: OpenFlags): Promise<OpenEnvironment> {
  if (
    [id, flags.envArgs, flags.limits, flags.python, ...Object.values(poolOptions(flags))].some(
      (given) => given !== undefined,
    )
  )
    throw new UsageError(
      "With --connect the environment, its arguments, limits and pool are the host's. Leave them out.",
    );
  const { EnvClient } = await import("../../client/env-client.js");
  const env = await EnvClient.connect(url, {
    queue: flags.queue,
    onWaiting: (message) => log(`note: ${message}\n  ${nodeCommand(flags.queue ?? "NAME")}`),
    tokenVar: flags.tokenVar,
    reconnectTimeoutMs: toMs(flags.reconnectTimeout),
  });
  logPoolEvents(env, false);
  return { env, loops: () => [] };
}
