import type { WorkerDeath } from "./blame.js";
import { Dispatcher, type DispatchRules, type Effects } from "./dispatcher.js";
import type { Job } from "./job.js";
import { WorkerLoads } from "./worker-loads.js";

/**
 * Keeps sessions on workers of their own. A group that takes its worker down can run again, but a session beside it
 * would be lost. Each side has a `Dispatcher`, which grows to `numWorkers` with its own load.
 */
export class SplitDispatcher<J extends Job> {
  readonly #forGroups: Dispatcher<J>;
  readonly #forSessions: Dispatcher<J>;
  readonly #numWorkers: number;

  constructor(rules: DispatchRules, effects: Effects<J>) {
    let lastWorkerId = 0;
    const newWorkerId = (): number => ++lastWorkerId;
    this.#forGroups = new Dispatcher(rules, effects, newWorkerId);
    this.#forSessions = new Dispatcher(rules, effects, newWorkerId);
    this.#numWorkers = rules.numWorkers;
  }

  /** A new collection of both sides' workers, oldest first. */
  get workers(): WorkerLoads<J> {
    const entries = [...this.#forGroups.workers, ...this.#forSessions.workers];
    return new WorkerLoads(entries.sort(([one], [other]) => one - other));
  }

  get size(): number {
    return this.#forGroups.size + this.#forSessions.size;
  }

  get waiting(): number {
    return this.#forGroups.waiting + this.#forSessions.waiting;
  }

  get startsAreFailing(): boolean {
    return this.#forGroups.startsAreFailing || this.#forSessions.startsAreFailing;
  }

  workerOf(job: J): number | undefined {
    return this.#sideOfJob(job).workerOf(job);
  }

  shouldMove(session: J): boolean {
    return this.#forSessions.shouldMove(session);
  }

  growTo(size: number): void {
    this.#forGroups.growTo(size - this.#forSessions.size);
  }

  submit(job: J): void {
    if (job.kind === "session") this.#offerSpareWorker();
    this.#sideOfJob(job).submit(job);
  }

  cancel(job: J): void {
    this.#sideOfJob(job).cancel(job);
  }

  ready(workerId: number): void {
    this.#sideOfWorker(workerId).ready(workerId);
  }

  stopAwaiting(workerId: number): void {
    this.#sideOfWorker(workerId).stopAwaiting(workerId);
  }

  answered(workerId: number, job: J, attempt: number): boolean {
    return this.#sideOfJob(job).answered(workerId, job, attempt);
  }

  recycle(workerId: number): void {
    this.#sideOfWorker(workerId).recycle(workerId);
  }

  died(workerId: number, evidence: Pick<WorkerDeath<J>, "activity" | "tracedJob">): void {
    this.#sideOfWorker(workerId).died(workerId, evidence);
  }

  /** The effect that asks for this does not say which side paused, so both go on. */
  resumeStarts(): void {
    this.#forGroups.resumeStarts();
    this.#forSessions.resumeStarts();
  }

  /** The workers that a pool opens with go to whichever side needs them, so a host that only has sessions has no idle one. */
  #offerSpareWorker(): void {
    const sessions = this.#forSessions;
    if (sessions.size >= this.#numWorkers || sessions.load < sessions.size) return;
    const spare = this.#forGroups.giveUpSpareWorker();
    if (spare) sessions.adopt(spare);
  }

  #sideOfJob(job: J): Dispatcher<J> {
    return job.kind === "session" ? this.#forSessions : this.#forGroups;
  }

  #sideOfWorker(workerId: number): Dispatcher<J> {
    return this.#forSessions.workers.has(workerId) ? this.#forSessions : this.#forGroups;
  }
}
