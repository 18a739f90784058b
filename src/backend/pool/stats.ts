import type { PoolStats, WorkerStats } from "./events.js";
import type { Seat } from "./seats.js";
import type { Staffer } from "./supervisor.js";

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

export function workerStats({ id, state, jobs, groups }: Seat<unknown>, staffer: Staffer | undefined): WorkerStats {
  const beat = staffer?.beat;
  return {
    workerId: `worker-${id}`,
    pid: staffer?.worker.link.pid ?? null,
    state,
    inFlight: jobs.size,
    groups,
    memoryBytes: beat?.memory_bytes ?? null,
    loopUtilization: beat ? beat.busy_ms / (beat.busy_ms + beat.idle_ms || 1) : null,
  };
}

/** The pools of several machines as one. A process id means nothing on another machine. */
export function sumStats(pools: readonly (readonly [name: string, stats: PoolStats])[]): PoolStats {
  const workers = pools.flatMap(([name, stats]) =>
    stats.workers.map((one) => ({ ...one, workerId: `${name}/${one.workerId}`, pid: null })),
  );
  const totals = { queued: 0, inFlight: 0, ...newCounts() };
  for (const key of Object.keys(totals))
    Reflect.set(
      totals,
      key,
      pools.reduce((sum, [, stats]) => sum + Number(Reflect.get(stats, key) ?? 0), 0),
    );
  return { workers, ...totals };
}
