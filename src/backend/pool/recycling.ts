// When a worker that has passed a limit stops taking work.
//
// Groups and lookups end by themselves, so a worker with only those drains at once. A session may stay open for ever,
// and its episode cannot move. Two rules keep sessions from blocking the pool, or from growing it without end:
// - At most `numWorkers` draining workers hold sessions, which always leaves room to start replacements. A further
//   worker with sessions goes on taking work past its limit, until one of those ends or its own sessions leave.
// - A session leaves a worker that is being recycled when its next episode starts.
import type { Job } from "./job.js";
import type { WorkerLoad, WorkerLoads } from "./worker-loads.js";

/** Stops giving work to each worker that is due for recycling, as far as the first rule allows. */
export function drainDueWorkers<J extends Job>(workers: WorkerLoads<J>, numWorkers: number): void {
  for (const worker of workers.values()) {
    if (worker.state !== "ready" || !worker.isDueForRecycling) continue;
    if (worker.openSessions === 0 || workers.countWithSessions("draining") < numWorkers) worker.state = "draining";
  }
}

/** Whether a session that is between episodes should leave this worker, by the second rule. */
export function shouldSessionLeave(worker: WorkerLoad<Job>): boolean {
  if (worker.state === "draining") return true;
  // A worker that still takes work could be given the session again, unless losing its last session lets it drain.
  return worker.isDueForRecycling && worker.openSessions === 1;
}
