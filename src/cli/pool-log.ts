import { oneLine } from "../analysis/report/text.js";
import type { PoolEvents, PoolStats } from "../backend/pool/events.js";
import { withFlagNames } from "./explain.js";
import { log } from "./terminal.js";

export interface Watched {
  stats(): PoolStats;
  on<E extends keyof PoolEvents>(name: E, listener: (event: PoolEvents[E]) => void): unknown;
}

export function logPoolEvents(pool: Watched, verbose: boolean): void {
  pool.on("workerExit", ({ workerId, reason, message, inFlight }) => {
    const what = `${workerId} ${reason.replace("_", " ")}${inFlight > 0 ? ` with ${inFlight} in flight` : ""}`;
    if (message !== null) log(`${what}: ${withFlagNames(verbose ? message : oneLine(message, 200))}`);
    else if (verbose) log(what);
  });
  pool.on("notice", ({ message }) => log(`note: ${message}`));
  if (!verbose) return;
  const ready = (workerId: string, pid: number | null): string => `${workerId} ready${pid ? ` (pid ${pid})` : ""}`;
  for (const { workerId, pid } of pool.stats().workers) log(ready(workerId, pid));
  pool.on("workerReady", ({ workerId, pid, startupMs }) =>
    log(`${ready(workerId, pid)} in ${Math.round(startupMs)} ms`),
  );
  pool.on("groupFailed", ({ groupId, code }) => log(`group ${groupId} is recorded as ${code}`));
}
