import type { Job } from "./job.js";
import type { SplitDispatcher } from "./split-dispatcher.js";

export type Health = "healthy" | "degraded" | "unhealthy";

/** A pool is healthy only if some worker takes new work, and no worker is missing or silent. */
export function healthOf<J extends Job>(
  dispatcher: SplitDispatcher<J>,
  isAnswering: (workerId: number) => boolean,
): Health {
  const { workers } = dispatcher;
  const answering = [...workers.values()].filter(({ id }) => isAnswering(id));
  if (!answering.some(({ state }) => state === "ready")) {
    // A host must not be taken out of service, with its sessions, just because it is recycling its only worker.
    const isBetweenWorkers = answering.length > 0 && workers.count("ready") === 0 && !dispatcher.startsAreFailing;
    return isBetweenWorkers ? "degraded" : "unhealthy";
  }
  const takingWork = answering.filter(({ state }) => state === "ready").length;
  // A worker that is starting in order to enlarge the pool is not missing.
  const growing = workers.countStarting("growth");
  const isComplete = answering.length + growing >= workers.size && takingWork + growing >= dispatcher.size;
  return isComplete ? "healthy" : "degraded";
}
