import { oneLine } from "../analysis/report/text.js";
import type { PoolEvents, PoolStats } from "../backend/pool/events.js";
import { log } from "./terminal.js";
import { wordMessage } from "./word-message.js";

export interface Watched {
  stats(): PoolStats;
  on<E extends keyof PoolEvents>(name: E, listener: (event: PoolEvents[E]) => void): unknown;
}

function hasMessage(event: { message: string | null }): event is { message: string } {
  return event.message !== null;
}

export function logNotice(notice: PoolEvents["notice"]): void {
  log(`note: ${wordMessage(notice)}`);
}

export function logPoolEvents(pool: Watched, verbose: boolean): void {
  pool.on("workerExit", (event) => {
    const { workerId, reason, inFlight } = event;
    const message = hasMessage(event) ? wordMessage(event) : null;
    const what = `${workerId} ${reason.replace("_", " ")}${inFlight > 0 ? ` with ${inFlight} in flight` : ""}`;
    if (message !== null) log(`${what}: ${verbose ? message : oneLine(message, 200)}`);
    else if (verbose) log(what);
  });
  pool.on("notice", logNotice);
  if (!verbose) return;
  const ready = (workerId: string, pid: number | null): string => `${workerId} ready${pid ? ` (pid ${pid})` : ""}`;
  for (const { workerId, pid } of pool.stats().workers) log(ready(workerId, pid));
  pool.on("workerReady", ({ workerId, pid, startupMs }) =>
    log(`${ready(workerId, pid)} in ${Math.round(startupMs)} ms`),
  );
  pool.on("groupFailed", ({ groupId, code }) => log(`group ${groupId} is recorded as ${code}`));
}
