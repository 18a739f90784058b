import type { PoolStats, WorkerStats } from "./events.js";
import type { Job } from "./job.js";
import type { SupervisedWorker } from "./supervisor.js";
import type { WorkerLoad } from "./worker-loads.js";

export function newCounts(): Omit<PoolStats, "workers" | "queued" | "inFlight"> {
  return { completedGroups: 0, retries: 0, workerStarts: 0, crashes: 0, stalls: 0, startFailures: 0, recycled: 0 };
}

/** The count that each way of ending adds to. */
export const COUNTED_AS = {
  recycled: "recycled",
  crashed: "crashes",
  stalled: "stalls",
  build_timeout: "stalls",
  start_failed: "startFailures",
} as const;

export function workerStats(load: WorkerLoad<Job>, supervised: SupervisedWorker | undefined): WorkerStats {
  const heartbeat = supervised?.lastHeartbeat;
  return {
    workerId: `worker-${load.id}`,
    pid: supervised?.worker.pid ?? null,
    state: load.state,
    inFlight: load.jobs.size,
    groups: load.given.group,
    memoryBytes: heartbeat?.memory_bytes ?? null,
    loopUtilization: heartbeat ? heartbeat.busy_ms / (heartbeat.busy_ms + heartbeat.idle_ms || 1) : null,
  };
}

/** Adds up the pools of several machines. Process ids are left out, since they mean nothing on another machine. */
export function sumStats(pools: readonly (readonly [name: string, stats: PoolStats])[]): PoolStats {
  const workers = pools.flatMap(([name, stats]) =>
    stats.workers.map((worker) => ({ ...worker, workerId: `${name}/${worker.workerId}`, pid: null })),
  );
  // A node of another release may not report every count.
  const sum = (key: Exclude<keyof PoolStats, "workers">): number =>
    pools.reduce((total, [, stats]) => total + Number(stats[key] ?? 0), 0);
  return {
    workers,
    queued: sum("queued"),
    inFlight: sum("inFlight"),
    completedGroups: sum("completedGroups"),
    retries: sum("retries"),
    workerStarts: sum("workerStarts"),
    crashes: sum("crashes"),
    stalls: sum("stalls"),
    startFailures: sum("startFailures"),
    recycled: sum("recycled"),
  };
}
