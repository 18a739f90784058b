import { judge, type Suspect } from "./blame.js";
import { type Seat, Seats } from "./seats.js";

export interface Job extends Suspect {
  /** Counts the times it was sent. */
  attempt: number;
  cancelled: boolean;
  /** A session, which cannot start again on another worker. */
  pinned?: boolean;
}

export type Dropped = "cancelled" | "guilty" | "no-workers" | "lost";

interface Effects<J> {
  start(worker: number): void;
  send(worker: number, job: J, traced: boolean): void;
  /** Close this worker, which has nothing left to do. */
  retire(worker: number): void;
  /** Call `resumeStarts` after this long. */
  pauseStarts(ms: number): void;
  /** The dispatcher is done with a job that no worker answered. */
  drop(job: J, why: Dropped): void;
}

export interface Rules {
  numWorkers: number;
  maxAttempts: number;
  maxGroups: number;
}

const MAX_START_FAILURES = 5;
const MAX_BACKOFF_MS = 1000;

/** Every scheduling decision of the pool. It has no clock and no workers, so that property tests can drive it. */
export class Dispatcher<J extends Job> {
  readonly seats = new Seats<J>();
  readonly #rules: Rules;
  readonly #effects: Effects<J>;
  readonly #queue = new Set<J>();
  /** Waiting for a replacement, so that a poisoned row spares the survivors. With the death that each last saw. */
  readonly #retries = new Map<J, number>();
  #cohorts: J[][] = [];
  readonly #placed = new Map<J, Seat<J>>();
  #size = 0;
  /** How many of the next starts grow the pool, rather than replace a worker. */
  #growth = 0;
  #nextId = 1;
  #deaths = 0;
  #deathsInARow = 0;
  #startFailures = 0;
  #paused = false;

  constructor(rules: Rules, effects: Effects<J>) {
    this.#rules = rules;
    this.#effects = effects;
  }

  /** How many workers it wants. */
  get size(): number {
    return this.#size;
  }

  get waiting(): number {
    return this.#cohorts.reduce((sum, cohort) => sum + cohort.length, this.#queue.size + this.#retries.size);
  }

  workerOf(job: J): number | undefined {
    return this.#placed.get(job)?.id;
  }

  growTo(size: number): void {
    this.#size = Math.max(this.#size, size);
    this.#plan();
  }

  submit(job: J): void {
    this.#queue.add(job);
    this.#plan();
  }

  /** A job in flight stays on its worker's count until that answers or dies. */
  cancel(job: J): void {
    if (job.cancelled) return;
    job.cancelled = true;
    if (this.#placed.has(job)) return;
    const cohort = this.#cohorts.find((one) => one.includes(job));
    cohort?.splice(cohort.indexOf(job), 1);
    this.#cohorts = this.#cohorts.filter((one) => one.length > 0);
    if (cohort || this.#queue.delete(job) || this.#retries.delete(job)) this.#effects.drop(job, "cancelled");
  }

  ready(worker: number): void {
    const seat = this.seats.get(worker);
    if (seat?.state !== "starting") return;
    seat.state = "ready";
    seat.deathsAtReady = this.#deaths;
    this.#startFailures = 0;
    this.#plan();
  }

  /** Gives the work that was held back for a slow starter to the others. */
  stopAwaiting(worker: number): void {
    const seat = this.seats.get(worker);
    if (seat?.state !== "starting" || seat.arrival === "overdue") return;
    seat.arrival = "overdue";
    this.#plan();
  }

  /** False for a late answer to an earlier attempt, which must be dropped. */
  answered(worker: number, job: J, attempt: number): boolean {
    const seat = this.#placed.get(job);
    if (seat?.id !== worker || attempt !== job.attempt) return false;
    this.#placed.delete(job);
    seat.jobs.delete(job);
    this.#deathsInARow = 0;
    if (seat.state === "isolating" && seat.jobs.size === 0)
      seat.state = seat.groups < this.#rules.maxGroups ? "ready" : "draining";
    this.#plan();
    return true;
  }

  recycle(worker: number): void {
    const seat = this.seats.get(worker);
    // One that is too large before it has run anything would be replaced for ever.
    if (seat?.state !== "ready" || seat.groups === 0) return;
    seat.state = "draining";
    this.#plan();
  }

  died(worker: number, clues: { building: boolean; traced: J | undefined }): void {
    const seat = this.seats.get(worker);
    if (!seat) return;
    this.seats.delete(worker);
    const all = [...seat.jobs];
    for (const job of all) this.#placed.delete(job);
    const jobs = all.filter((job) => !job.cancelled && !job.pinned);
    const scene = {
      ...clues,
      jobs,
      alone: all.length === 1,
      untouched: seat.served === 1,
      isolated: seat.state === "isolating",
    };
    const { retry, cohorts, guilty } = judge(scene, this.#rules.maxAttempts);
    if (seat.state === "starting") this.#startFailures++;
    else {
      this.#deaths++;
      this.#deathsInARow++;
    }
    for (const job of retry) this.#retries.set(job, this.#deaths);
    this.#cohorts.push(...cohorts);
    // An idle pool does not replace workers that die without having been of use; the next load will.
    if (seat.served === 0 && this.#placed.size + this.waiting === 0) this.#size = Math.max(0, this.#size - 1);

    const hopeless = this.#startFailures >= MAX_START_FAILURES && this.seats.count("starting") === this.seats.size;
    const abandoned = hopeless && seat.state === "starting" ? this.#abandon() : [];
    const setbacks = Math.max(this.#startFailures, this.#deathsInARow - 1);
    if (setbacks > 0 && !this.#paused) {
      this.#paused = true;
      this.#effects.pauseStarts(Math.min(MAX_BACKOFF_MS, 25 * 2 ** setbacks));
    }
    for (const job of all)
      if (job.cancelled || job.pinned) this.#effects.drop(job, job.cancelled ? "cancelled" : "lost");
    for (const job of abandoned) this.#effects.drop(job, "no-workers");
    for (const job of guilty) this.#effects.drop(job, "guilty");
    this.#plan();
  }

  resumeStarts(): void {
    this.#paused = false;
    this.#plan();
  }

  #abandon(): J[] {
    const jobs = [...this.#queue, ...this.#retries.keys(), ...this.#cohorts.splice(0).flat()];
    this.#queue.clear();
    this.#retries.clear();
    this.#size = 0;
    this.#startFailures = 0;
    return jobs;
  }

  #plan(): void {
    const { numWorkers } = this.#rules;
    const size = Math.max(this.#size, Math.min(numWorkers, this.#placed.size + this.waiting));
    this.#growth += size - this.#size;
    this.#size = size;
    if (this.#cohorts.length > 0) this.#placeCohorts();
    // Cohorts get workers beyond `numWorkers`, so that healthy work goes on meanwhile.
    const wanted = size + Math.min(this.#cohorts.length, numWorkers - this.seats.count("isolating"));
    if (this.#retries.size > 0) this.#placeRetries(wanted);
    if (this.#queue.size > 0) this.#placeQueue();
    this.#resize(wanted);
  }

  #placeCohorts(): void {
    for (const seat of this.seats.values()) {
      const cohort = this.#cohorts[0];
      if (!cohort || this.seats.count("isolating") >= this.#rules.numWorkers) return;
      const needsUntouched = cohort.some((job) => job.strikes >= this.#rules.maxAttempts);
      const fit = seat.served === 0 || (seat.spare && !needsUntouched) || this.#startFailures > 0;
      if (seat.state !== "ready" || seat.jobs.size > 0 || !fit) continue;
      this.#cohorts.shift();
      seat.state = "isolating";
      for (const job of cohort) this.#send(seat, job, true);
    }
  }

  #placeRetries(wanted: number): void {
    const replacementComing =
      this.#startFailures === 0 && this.seats.count("ready") + this.seats.starting("overdue") < wanted;
    for (const [job, death] of this.#retries) {
      const seat = this.seats.leastLoaded(replacementComing ? death : 0);
      if (!seat) return;
      this.#retries.delete(job);
      this.#send(seat, job, true);
    }
  }

  #placeQueue(): void {
    const awaited = (this.#paused ? 0 : this.#growth) + this.seats.starting("growth");
    // A first burst would otherwise land on the first worker alone, and stay there for as long as its rollouts last.
    const load = this.#placed.size + this.#queue.size;
    const share = awaited === 0 ? load : Math.ceil(load / (awaited + this.seats.count("ready")));
    for (const job of this.#queue) {
      const seat = this.seats.leastLoaded(0);
      if (!seat || seat.jobs.size >= share) return;
      this.#queue.delete(job);
      this.#send(seat, job, false);
    }
  }

  #send(seat: Seat<J>, job: J, traced: boolean): void {
    job.attempt++;
    seat.jobs.add(job);
    seat.served++;
    if (job.isGroup) seat.groups++;
    this.#placed.set(job, seat);
    if (seat.state === "ready") {
      seat.spare = false;
      if (seat.groups >= this.#rules.maxGroups) seat.state = "draining";
    }
    this.#effects.send(seat.id, job, traced);
  }

  #resize(wanted: number): void {
    // A ready worker beyond the pool's size was of no use to a waiting cohort, and would hold the place of one that is.
    for (let surplus = this.seats.count("ready") - this.#size; surplus > 0; surplus--) {
      const extra = this.seats.leastLoaded(0);
      if (extra) extra.state = "draining";
    }
    for (const seat of this.seats.values()) {
      if (seat.state !== "draining" || seat.jobs.size > 0) continue;
      this.seats.delete(seat.id);
      this.#effects.retire(seat.id);
    }
    let open = this.seats.count("starting") + this.seats.count("ready");
    // Draining workers count too, or recycling under slow rollouts would start workers without end.
    for (
      ;
      open < wanted && open + this.seats.count("draining") < wanted + this.#rules.numWorkers && !this.#paused;
      open++
    ) {
      if (this.#startFailures > 0 && this.seats.count("starting") > 0) break;
      const id = this.#nextId++;
      this.seats.add(id, this.#growth-- > 0 ? "growth" : "replacement");
      this.#effects.start(id);
    }
    this.#growth = 0;
  }
}
