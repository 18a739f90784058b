import { assignBlame, type WorkerDeath } from "./blame.js";
import type { Job } from "./job.js";
import { drainDueWorkers, shouldSessionLeave } from "./recycling.js";
import { WaitingJobs } from "./waiting-jobs.js";
import { WorkerLoad, WorkerLoads } from "./worker-loads.js";

/** Why a job ends without a worker's answer. */
export type DropReason = "cancelled" | "culprit" | "no-workers" | "session-lost";

/** What the dispatcher asks its owner to do. */
export interface Effects<J> {
  start(workerId: number): void;
  send(workerId: number, job: J, traced: boolean): void;
  /** Closes a worker that has nothing left to do. */
  retire(workerId: number): void;
  /** Arranges for `resumeStarts` to be called after this long. */
  pauseStarts(ms: number): void;
  /** Settles a job that no worker will answer. */
  drop(job: J, reason: DropReason): void;
}

export interface DispatchRules {
  numWorkers: number;
  /** How many workers a job may take down while it runs alone. */
  maxAttempts: number;
  /** How many groups a worker is given before it is recycled. Without it, there is no limit. */
  maxGroups?: number | undefined;
}

const MAX_START_FAILURES = 5;
const BASE_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 1000;

/**
 * Makes every scheduling decision for one side of a pool: its sessions, or its other jobs. It has no clock and no real
 * workers, so that property tests can drive it.
 */
export class Dispatcher<J extends Job> {
  readonly workers = new WorkerLoads<J>();
  readonly #rules: DispatchRules;
  readonly #effects: Effects<J>;
  readonly #newWorkerId: () => number;
  readonly #waiting = new WaitingJobs<J>();
  readonly #inFlight = new Map<J, WorkerLoad<J>>();
  #size = 0;
  #deaths = 0;
  #deathsSinceAnswer = 0;
  #startFailuresInARow = 0;
  #startsArePaused = false;

  constructor(rules: DispatchRules, effects: Effects<J>, newWorkerId: () => number) {
    this.#rules = rules;
    this.#effects = effects;
    this.#newWorkerId = newWorkerId;
  }

  /** How many workers should be taking work. It grows with the load, up to `numWorkers`. */
  get size(): number {
    return this.#size;
  }

  /** How many jobs have no worker. */
  get waiting(): number {
    return this.#waiting.size;
  }

  /** How many jobs are in flight or waiting. */
  get load(): number {
    return this.#inFlight.size + this.waiting;
  }

  get startsAreFailing(): boolean {
    return this.#startFailuresInARow > 0;
  }

  workerOf(job: J): number | undefined {
    return this.#inFlight.get(job)?.id;
  }

  /** Whether this session should start its next episode on another worker, so that its own can be recycled. */
  shouldMove(session: J): boolean {
    const worker = this.#inFlight.get(session);
    return worker !== undefined && shouldSessionLeave(worker);
  }

  growTo(size: number): void {
    this.#size = Math.max(this.#size, size);
    this.#schedule();
  }

  /** Removes an idle worker that has never run a group, and so holds nothing that one has left behind. */
  giveUpSpareWorker(): WorkerLoad<J> | undefined {
    if (this.waiting > 0) return undefined;
    const spare = this.workers.leastLoaded((worker) => worker.jobs.size + worker.given.group === 0);
    if (!spare) return undefined;
    this.workers.delete(spare.id);
    this.#size--;
    return spare;
  }

  /** Grows by a worker that another dispatcher has given up. */
  adopt(worker: WorkerLoad<J>): void {
    this.workers.set(worker.id, worker);
    this.#size++;
  }

  submit(job: J): void {
    this.#waiting.queue.add(job);
    this.#schedule();
  }

  /** A job in flight stays in its worker's load until that worker answers or dies. */
  cancel(job: J): void {
    if (job.cancelled) return;
    job.cancelled = true;
    if (this.#inFlight.has(job)) return;
    if (this.#waiting.delete(job)) this.#effects.drop(job, "cancelled");
  }

  ready(workerId: number): void {
    const worker = this.workers.get(workerId);
    if (worker?.state !== "starting") return;
    worker.state = "ready";
    worker.deathsAtReady = this.#deaths;
    this.#startFailuresInARow = 0;
    this.#schedule();
  }

  /** Gives the other workers the jobs that were held back for one that is slow to start. */
  stopAwaiting(workerId: number): void {
    const worker = this.workers.get(workerId);
    if (worker?.state !== "starting" || worker.arrival === "overdue") return;
    worker.arrival = "overdue";
    this.#schedule();
  }

  /** Returns false for a late answer to an earlier attempt, which the caller must drop. */
  answered(workerId: number, job: J, attempt: number): boolean {
    const worker = this.#inFlight.get(job);
    if (worker?.id !== workerId || attempt !== job.attempt) return false;
    this.#inFlight.delete(job);
    worker.remove(job);
    this.#deathsSinceAnswer = 0;
    if (worker.state === "isolating" && worker.jobs.size === 0) {
      worker.state = worker.isDueForRecycling ? "draining" : "ready";
    }
    if (job.kind === "session") this.#drainDueWorkers();
    this.#schedule();
    return true;
  }

  /** Replaces a worker that uses too much memory. */
  recycle(workerId: number): void {
    const worker = this.workers.get(workerId);
    if (worker?.state !== "ready" || worker.isDueForRecycling) return;
    // If a worker is too large before any group or session, its replacements would be too, without end.
    if (worker.given.group + worker.given.session === 0) return;
    worker.isDueForRecycling = true;
    this.#drainDueWorkers();
    this.#schedule();
  }

  died(workerId: number, evidence: Pick<WorkerDeath<J>, "activity" | "tracedJob">): void {
    const worker = this.workers.get(workerId);
    if (!worker) return;
    this.workers.delete(workerId);
    for (const job of worker.jobs) this.#inFlight.delete(job);
    const failedToStart = worker.state === "starting";
    if (failedToStart) {
      this.#startFailuresInARow++;
    } else {
      this.#deaths++;
      this.#deathsSinceAnswer++;
    }

    const culprits = this.#requeueJobsOf(worker, evidence);
    // An idle pool does not replace a worker that died without having been of use. The next load will.
    if (worker.totalGiven === 0 && this.load === 0) this.#size = Math.max(0, this.#size - 1);
    const abandoned = failedToStart ? this.#takeHopelessJobs() : [];
    this.#backOff();
    this.#drainDueWorkers();

    // Jobs are dropped last, because the owner may submit a job again from inside `drop`.
    for (const job of worker.jobs) {
      if (job.cancelled) this.#effects.drop(job, "cancelled");
      else if (job.kind === "session") this.#effects.drop(job, "session-lost");
    }
    for (const job of abandoned) this.#effects.drop(job, "no-workers");
    for (const job of culprits) this.#effects.drop(job, "culprit");
    this.#schedule();
  }

  resumeStarts(): void {
    this.#startsArePaused = false;
    this.#schedule();
  }

  /** Puts a dead worker's jobs back to wait, except for the culprits, which it returns. */
  #requeueJobsOf(worker: WorkerLoad<J>, evidence: Pick<WorkerDeath<J>, "activity" | "tracedJob">): J[] {
    const death = {
      ...evidence,
      jobs: [...worker.jobs].filter((job) => !job.cancelled && job.kind !== "session"),
      hadOneJob: worker.jobs.size === 1,
      wasFirstJob: worker.totalGiven === 1,
      wasIsolating: worker.state === "isolating",
    };
    const { retries, suspectBatches, culprits } = assignBlame(death, this.#rules.maxAttempts);
    for (const job of retries) this.#waiting.retries.set(job, this.#deaths);
    this.#waiting.suspectBatches.push(...suspectBatches);
    return culprits;
  }

  /** Once starts keep failing, removes and returns the waiting jobs that no living worker will ever be free for. */
  #takeHopelessJobs(): J[] {
    if (this.#startFailuresInARow < MAX_START_FAILURES) return [];
    const mayBecomeFree = (worker: WorkerLoad<J>): boolean => worker.state !== "starting" && worker.openSessions === 0;
    if ([...this.workers.values()].some(mayBecomeFree)) return [];
    // A ready worker with sessions still takes more of them.
    if (this.workers.count("ready") > 0) return [];
    this.#size = 0;
    this.#startFailuresInARow = 0;
    return this.#waiting.takeAll();
  }

  #backOff(): void {
    const setbacks = Math.max(this.#startFailuresInARow, this.#deathsSinceAnswer - 1);
    if (setbacks <= 0 || this.#startsArePaused) return;
    this.#startsArePaused = true;
    this.#effects.pauseStarts(Math.min(MAX_BACKOFF_MS, BASE_BACKOFF_MS * 2 ** setbacks));
  }

  #drainDueWorkers(): void {
    drainDueWorkers(this.workers, this.#rules.numWorkers);
  }

  /** Places the jobs that can be placed, and then ends and starts workers to fit. It runs after every event. */
  #schedule(): void {
    const { numWorkers } = this.#rules;
    const { queue, retries, suspectBatches } = this.#waiting;
    const neededSize = Math.min(numWorkers, this.load);
    const growth = Math.max(0, neededSize - this.#size);
    this.#size += growth;

    if (suspectBatches.length > 0) this.#placeSuspects();
    // Suspects get workers beyond `numWorkers`, so that healthy work goes on meanwhile.
    const wanted = this.#size + Math.min(suspectBatches.length, numWorkers - this.workers.count("isolating"));
    if (retries.size > 0) this.#placeRetries(wanted);
    if (queue.size > 0) this.#placeQueue(growth);
    this.#retireWorkers();
    this.#startWorkers(wanted, growth);
  }

  #placeSuspects(): void {
    const { suspectBatches } = this.#waiting;
    for (const worker of this.workers.values()) {
      const [batch] = suspectBatches;
      if (!batch || this.workers.count("isolating") >= this.#rules.numWorkers) return;
      if (!this.#canIsolate(worker, batch)) continue;
      suspectBatches.shift();
      worker.state = "isolating";
      for (const job of batch) this.#send(worker, job, true);
    }
  }

  #canIsolate(worker: WorkerLoad<J>, batch: J[]): boolean {
    if (worker.state !== "ready" || worker.jobs.size > 0) return false;
    // While no new worker can be started, a used one has to do.
    if (worker.totalGiven === 0 || this.startsAreFailing) return true;
    // A job that has used up its attempts needs a new worker, where nothing else can be the cause of a death.
    const needsNewWorker = batch.some((job) => job.deaths.alone >= this.#rules.maxAttempts);
    return worker.ranOnlySuspects && !needsNewWorker;
  }

  #placeRetries(wanted: number): void {
    const { retries } = this.#waiting;
    const readyOrOverdue = this.workers.count("ready") + this.workers.countStarting("overdue");
    const isReplacementComing = !this.startsAreFailing && readyOrOverdue < wanted;
    for (const [job, deathsAtLoss] of retries) {
      const worker = this.workers.leastLoaded((one) => !isReplacementComing || one.deathsAtReady >= deathsAtLoss);
      if (!worker) return;
      retries.delete(job);
      this.#send(worker, job, true);
    }
  }

  /** `growth` is the number of workers that are about to be started to enlarge the pool. */
  #placeQueue(growth: number): void {
    const { queue } = this.#waiting;
    const awaited = (this.#startsArePaused ? 0 : growth) + this.workers.countStarting("growth");
    // Each awaited worker is kept its share. Otherwise a first burst would land on the first worker alone, and stay
    // there for as long as its rollouts last.
    const load = this.#inFlight.size + queue.size;
    const share = awaited === 0 ? load : Math.ceil(load / (awaited + this.workers.count("ready")));
    for (const job of queue) {
      const worker = this.workers.leastLoaded();
      if (!worker || worker.jobs.size >= share) return;
      queue.delete(job);
      this.#send(worker, job, false);
    }
  }

  #send(worker: WorkerLoad<J>, job: J, traced: boolean): void {
    const { maxGroups } = this.#rules;
    job.attempt++;
    worker.add(job);
    this.#inFlight.set(job, worker);
    if (worker.state === "ready") worker.ranOnlySuspects = false;
    if (maxGroups !== undefined && worker.given.group >= maxGroups) {
      worker.isDueForRecycling = true;
      this.#drainDueWorkers();
    }
    this.#effects.send(worker.id, job, traced);
  }

  #retireWorkers(): void {
    // A ready worker beyond the pool's size was of no use to the waiting suspects, and would keep out one that is.
    for (let surplus = this.workers.count("ready") - this.#size; surplus > 0; surplus--) {
      const extra = this.workers.leastLoaded();
      if (extra) extra.state = "draining";
    }
    for (const worker of this.workers.values()) {
      if (worker.state !== "draining" || worker.jobs.size > 0) continue;
      this.workers.delete(worker.id);
      this.#effects.retire(worker.id);
    }
  }

  /** Starts workers until `wanted` are ready or starting. The first `growth` of them enlarge the pool. */
  #startWorkers(wanted: number, growth: number): void {
    if (this.#startsArePaused) return;
    const missing = wanted - this.workers.count("starting") - this.workers.count("ready");
    if (missing <= 0) return;
    // Draining workers are bounded too, or recycling under slow rollouts would start workers without end.
    const excessDraining = Math.max(0, this.workers.count("draining") - this.#rules.numWorkers);
    for (let started = 0; started < missing - excessDraining; started++) {
      // While starts are failing, they are tried one at a time.
      if (this.startsAreFailing && this.workers.count("starting") > 0) return;
      const id = this.#newWorkerId();
      this.workers.set(id, new WorkerLoad(id, started < growth ? "growth" : "replacement"));
      this.#effects.start(id);
    }
  }
}
