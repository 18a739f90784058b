import type { Job } from "./job.js";

/** Only a `ready` worker takes new work. An `isolating` one runs a batch of suspects, and a `draining` one ends once it is empty. */
export type WorkerState = "starting" | "ready" | "isolating" | "draining";

/**
 * What is held back for a worker while it starts. A share of the queue waits for one that adds to the pool (`growth`),
 * and a dead worker's jobs wait for its `replacement`. Nothing waits for one that is `overdue`.
 */
export type Arrival = "growth" | "replacement" | "overdue";

/** What the dispatcher knows of one worker. */
export class WorkerLoad<J extends Job> {
  readonly id: number;
  /** The jobs in flight. */
  readonly jobs = new Set<J>();
  state: WorkerState = "starting";
  arrival: Arrival;
  /** How many of the jobs in flight are sessions. */
  openSessions = 0;
  /** How many jobs of each kind the worker has ever been given. */
  readonly given = { group: 0, lookup: 0, session: 0 };
  /** How many workers had died when this one became ready. */
  deathsAtReady = 0;
  ranOnlySuspects = true;
  /** Whether the worker has passed its limit of groups or of memory. */
  isDueForRecycling = false;

  constructor(id: number, arrival: Arrival) {
    this.id = id;
    this.arrival = arrival;
  }

  get totalGiven(): number {
    return this.given.group + this.given.lookup + this.given.session;
  }

  add(job: J): void {
    this.jobs.add(job);
    this.given[job.kind]++;
    if (job.kind === "session") this.openSessions++;
  }

  remove(job: J): void {
    this.jobs.delete(job);
    if (job.kind === "session") this.openSessions--;
  }
}

/** The load of every worker, by the worker's id. */
export class WorkerLoads<J extends Job> extends Map<number, WorkerLoad<J>> {
  count(state: WorkerState): number {
    let count = 0;
    for (const worker of this.values()) {
      if (worker.state === state) count++;
    }
    return count;
  }

  countStarting(arrival: Arrival): number {
    let count = 0;
    for (const worker of this.values()) {
      if (worker.state === "starting" && worker.arrival === arrival) count++;
    }
    return count;
  }

  countWithSessions(state: WorkerState): number {
    let count = 0;
    for (const worker of this.values()) {
      if (worker.state === state && worker.openSessions > 0) count++;
    }
    return count;
  }

  /** Finds the ready worker with the fewest jobs, among those that `isEligible` accepts if it is given. */
  leastLoaded(isEligible?: (worker: WorkerLoad<J>) => boolean): WorkerLoad<J> | undefined {
    let best: WorkerLoad<J> | undefined;
    for (const worker of this.values()) {
      if (worker.state !== "ready" || (isEligible && !isEligible(worker))) continue;
      if (!best || worker.jobs.size < best.jobs.size) best = worker;
    }
    return best;
  }
}
