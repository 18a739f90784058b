import type { DispatchRules } from "../../dist/src/backend/pool/dispatcher.js";
import { type Job, type JobKind, noDeaths } from "../../dist/src/backend/pool/job.js";
import { SplitDispatcher } from "../../dist/src/backend/pool/split-dispatcher.js";

/** A `poison` job kills its worker. A `mine` is answered, and kills its worker later. */
export type Behaviour = "healthy" | "poison" | "mine";

export interface TestJob extends Job {
  behaviour: Behaviour;
  outcomes: string[];
}

export const nth = <T>(items: T[], pick: number) => items[pick % items.length];

/** Stands where the workers would, and lets a test choose what they do next. */
export class SimulatedPool {
  readonly jobs: TestJob[] = [];
  readonly workers = new Map<number, { ready: boolean; mined: boolean; jobs: Set<TestJob> }>();
  readonly sent: { id: number; job: TestJob; attempt: number }[] = [];
  readonly pauses: number[] = [];
  readonly dispatcher: SplitDispatcher<TestJob>;
  paused = false;
  peakWorkers = 0;

  constructor(rules: DispatchRules) {
    this.dispatcher = new SplitDispatcher<TestJob>(rules, {
      start: (id) => {
        this.workers.set(id, { ready: false, mined: false, jobs: new Set() });
        this.peakWorkers = Math.max(this.peakWorkers, this.workers.size);
      },
      send: (id, job) => {
        const worker = this.workers.get(id);
        if (!worker?.ready || job.outcomes.length > 0) throw new Error("Sent a settled job, or to an unready worker.");
        if (job.kind === "session" && job.attempt > 1) throw new Error("Sent a session twice.");
        worker.jobs.add(job);
        this.sent.push({ id, job, attempt: job.attempt });
      },
      retire: (id) => {
        if (this.workers.get(id)?.jobs.size !== 0) throw new Error("Retired a busy worker.");
        this.workers.delete(id);
      },
      pauseStarts: (ms) => {
        this.paused = true;
        this.pauses.push(ms);
      },
      drop: (job, reason) => job.outcomes.push(reason),
    });
  }

  get openSessions() {
    return this.jobs.filter((job) => job.kind === "session" && !job.cancelled && job.outcomes.length === 0);
  }

  submit(kind: JobKind, behaviour: Behaviour = "healthy") {
    const job: TestJob = {
      kind,
      behaviour,
      needsDataset: true,
      attempt: 0,
      cancelled: false,
      deaths: noDeaths(),
      outcomes: [],
    };
    this.jobs.push(job);
    this.dispatcher.submit(job);
    return job;
  }

  ready(id: number) {
    Object.assign(this.workers.get(id) ?? {}, { ready: true });
    this.dispatcher.ready(id);
  }

  die(id: number, tracedJob?: TestJob) {
    this.workers.delete(id);
    this.dispatcher.died(id, { activity: "running", tracedJob });
  }

  resume() {
    this.paused = false;
    this.dispatcher.resumeStarts();
  }

  answer(id: number, job: TestJob) {
    const worker = this.workers.get(id);
    if (!worker) throw new Error("A dead worker answered.");
    worker.jobs.delete(job);
    worker.mined ||= job.behaviour === "mine";
    if (this.dispatcher.answered(id, job, job.attempt)) job.outcomes.push("answered");
  }

  /** Starts a session's next episode as `PoolSession` does: in a new job, if its worker is being recycled. */
  reset(session: TestJob) {
    const id = this.dispatcher.workerOf(session);
    if (id === undefined || !this.dispatcher.shouldMove(session)) return;
    this.dispatcher.cancel(session);
    this.answer(id, session);
    this.submit("session");
  }

  /** Lists the events that are bound to happen sooner or later. The end of an open session is not among them. */
  dueEvents(traces: boolean) {
    const events: (() => void)[] = this.paused ? [() => this.resume()] : [];
    for (const [id, worker] of this.workers) {
      if (!worker.ready) events.push(() => this.ready(id));
      if (worker.mined) events.push(() => this.die(id));
      for (const job of worker.jobs) {
        if (job.behaviour === "poison") events.push(() => this.die(id, traces ? job : undefined));
        else if (job.kind !== "session" || job.cancelled) events.push(() => this.answer(id, job));
      }
    }
    return events;
  }

  /** Lets due events happen until there are none. `choose` picks among them at each turn. */
  settle(traces = true, choose = (_turn: number) => 0) {
    for (let turn = 1; turn <= 20_000; turn++) {
      const event = nth(this.dueEvents(traces), choose(turn));
      if (!event) return;
      event();
    }
    throw new Error("The pool never came to rest.");
  }

  answerLate(pick: number) {
    const over = this.sent.filter(({ id, job }) => !this.workers.get(id)?.jobs.has(job));
    const late = nth(over, pick);
    if (late && this.dispatcher.answered(late.id, late.job, late.attempt)) late.job.outcomes.push("answered late");
  }
}
