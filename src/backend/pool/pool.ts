import { cancelled, closed, failedBecause, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import { type Limits, tooManyGroups } from "../../core/limits.js";
import { withMessage, wordingOf } from "../../core/wording.js";
import { socketsPerProcess } from "../../model/open-files.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import { type Call, secretsOf } from "../../records/call.js";
import type { Capabilities } from "../../records/capabilities.js";
import type { Session } from "../../records/session.js";
import type { Answer, Request, SessionRequest } from "../protocol/messages.js";
import { RequestBackend } from "../protocol/request-backend.js";
import { Dispatcher, type Dropped, type Job } from "./dispatcher.js";
import { PoolEmitter, type PoolStats } from "./events.js";
import type { StartLink } from "./link.js";
import type { PoolSettings } from "./options.js";
import { PoolSession } from "./session.js";
import { COUNTED_AS, newCounts, workerStats } from "./stats.js";
import { type EnvToLoad, Supervisor } from "./supervisor.js";
import type { Ending } from "./worker.js";

interface PendingJob extends Job {
  requestId: string;
  trace: number;
  request: Request | SessionRequest;
  call: Call | undefined;
  resolve(answer: Answer): void;
  reject(error: RollpoolError): void;
}

type Life =
  | { state: "opening"; missing: number; resolve(): void; reject(error: RollpoolError): void }
  | { state: "open" }
  | { state: "closing"; done: Promise<void>; resolve(): void; failure?: RollpoolError };

/** A back end over supervised workers. It settles requests; `Dispatcher` decides, and `Supervisor` runs the workers. */
export class Pool extends RequestBackend implements Backend {
  readonly limits: Limits;
  readonly events = new PoolEmitter();
  readonly #supervisor: Supervisor;
  readonly #dispatcher: Dispatcher<PendingJob>;
  readonly #jobs = new Map<string, PendingJob>();
  readonly #sessions = new Map<string, PoolSession>();
  readonly #counts = newCounts();
  readonly #processes: number;
  #life: Life = { state: "open" };
  #traces = 0;
  #sessionCount = 0;
  /** Of the worker that ended last. */
  #lastFailure = { error: closed(), building: false };

  static async open(env: EnvToLoad, settings: PoolSettings): Promise<Pool> {
    const start =
      settings.isolation === "thread"
        ? (await import("./thread-link.js")).startThread
        : (await import("./process-link.js")).startProcess;
    const pool = new Pool(start, env, settings);
    try {
      await pool.#open(settings.buildDataset === "eager" ? settings.numWorkers : 1);
    } catch (error) {
      await pool.close().catch(() => {});
      throw error;
    }
    return pool;
  }

  private constructor(start: StartLink, env: EnvToLoad, settings: PoolSettings) {
    super();
    this.limits = settings.limits;
    this.#processes = settings.isolation === "process" ? settings.numWorkers : 1;
    const {
      numWorkers,
      maxWorkerAttempts: maxAttempts,
      maxGroupsPerWorker: maxGroups = Number.POSITIVE_INFINITY,
    } = settings;
    this.#supervisor = new Supervisor(start, env, settings, this.events, {
      ready: (id) => this.#ready(id),
      slow: (id) => this.#dispatcher.stopAwaiting(id),
      oversized: (id) => this.#dispatcher.recycle(id),
      ended: (id, name, ending) => this.#ended(id, name, ending),
      answer: (id, frame) => {
        if (frame.op === "stepped") return this.#sessions.get(frame.request_id)?.answered(frame.body);
        const job = this.#jobs.get(frame.request_id);
        if (!job || !this.#dispatcher.answered(id, job, frame.attempt)) return;
        if (frame.op === "error") return this.#reject(job, fromErrorRecord(frame.body));
        if (job.isGroup) this.#counts.completedGroups++;
        this.#forget(job);
        job.resolve(frame.body);
      },
    });
    this.#dispatcher = new Dispatcher<PendingJob>(
      { numWorkers, maxAttempts, maxGroups },
      {
        start: (id) => {
          if (this.#life.state === "closing") return;
          this.#counts.workerStarts++;
          this.#supervisor.start(id);
        },
        send: (id, job, traced) => this.#send(id, job, traced),
        retire: (id) => this.#supervisor.staff.get(id)?.worker.close(false),
        pauseStarts: (ms) => setTimeout(() => this.#dispatcher.resumeStarts(), ms).unref(),
        drop: (job, why) => this.#drop(job, why),
      },
    );
  }

  #open(workers: number): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#life = { state: "opening", missing: workers, resolve, reject };
      this.#dispatcher.growTo(workers);
    });
  }

  get info(): EnvInfo {
    if (!this.#supervisor.info) throw new RollpoolError("INTERNAL", "The pool has not opened.");
    return this.#supervisor.info;
  }

  get capabilities(): Capabilities {
    return this.#supervisor.capabilities;
  }

  maxSockets(): number {
    return this.#processes * socketsPerProcess();
  }

  /** `call` names the environment's other models, and how long a step may take. */
  openSession(call: Call): Session {
    const [requestId, session] = [`session.${++this.#sessionCount}`, new PoolSession()];
    this.#sessions.set(requestId, session);
    const held = this.submit(requestId, call, { op: "session", body: { call_id: call.id } }, 1);
    session.follow(
      held.finally(() => this.#sessions.delete(requestId)),
      () => this.cancel(requestId),
    );
    return session;
  }

  protected submit(
    requestId: string,
    call: Call | undefined,
    request: PendingJob["request"],
    attempt: number,
  ): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#life.state === "closing") throw closed();
      if (this.#jobs.size >= this.limits.maxPendingGroups) throw tooManyGroups(this.limits);
      this.#traces = (this.#traces % 0xffffffff) + 1;
      const isGroup = request.op === "run_group";
      const job: PendingJob = {
        attempt: attempt - 1,
        deaths: 0,
        strikes: 0,
        buildDeaths: 0,
        needsDataset: request.op !== "run_group" || request.body.group.kind === "play_row",
        cancelled: false,
        pinned: request.op === "session",
        isGroup,
        requestId,
        trace: this.#traces,
        request,
        call,
        resolve,
        reject,
      };
      this.#jobs.set(requestId, job);
      this.#supervisor.keepAlive(true);
      this.#dispatcher.submit(job);
    });
  }

  cancel(requestId: string): void {
    const job = this.#jobs.get(requestId);
    if (!job || job.cancelled) return;
    this.#supervisor.staff
      .get(this.#dispatcher.workerOf(job) ?? 0)
      ?.worker.send({ op: "cancel", request_id: requestId });
    this.#dispatcher.cancel(job);
  }

  release(call: Call): void {
    for (const { calls } of this.#supervisor.staff.values()) calls.release(call);
    // Nobody waits any more for what a stalled worker has yet to confirm as cancelled.
    if (this.#life.state === "open" && !this.#hasLiveJob()) this.#supervisor.keepAlive(false);
  }

  #hasLiveJob(): boolean {
    for (const job of this.#jobs.values()) if (!job.cancelled) return true;
    return false;
  }

  #send(id: number, job: PendingJob, traced: boolean): void {
    const staffer = this.#supervisor.staff.get(id);
    if (!staffer || this.#life.state === "closing") return;
    const { request, requestId: request_id, call } = job;
    // Recording a guilty group's error is not another attempt at it.
    if (job.attempt > 1 && !(request.op === "run_group" && request.body.group.kind === "fail")) this.#counts.retries++;
    if (call && !staffer.calls.has(call)) staffer.calls.open(call, secretsOf(call.settings));
    staffer.worker.send({ ...request, request_id, attempt: job.attempt, trace: traced ? job.trace : 0 });
    if (job.pinned)
      this.#sessions.get(request_id)?.placed((body) => staffer.worker.send({ op: "step", request_id, body }));
  }

  #drop(job: PendingJob, why: Dropped): void {
    const { error, building } = this.#lastFailure;
    const { request, call } = job;
    if (why === "cancelled") this.#reject(job, cancelled());
    else if (why === "lost")
      this.#reject(job, new RollpoolError("SESSION_LOST", "The session's worker died, and its episode with it."));
    else if (why === "no-workers")
      this.#reject(job, failedBecause("NO_WORKERS", "No worker is left, and none can be started", error));
    else if (building || request.op !== "run_group" || request.body.group.kind === "fail") this.#reject(job, error);
    else {
      // A healthy worker fills the row in, and runs none of its hooks.
      const fail = { code: error.code, message: error.message };
      job.request = {
        op: "run_group",
        body: { ...request.body, group: { kind: "fail", request: request.body.group, error: fail } },
      };
      Object.assign(job, { attempt: job.attempt - 1, deaths: 0, strikes: 0 });
      this.events.emit("groupFailed", { groupId: `${call?.settings.run_id}-${request.body.group.group}`, ...fail });
      this.#dispatcher.submit(job);
    }
  }

  #reject(job: PendingJob, error: RollpoolError): void {
    const { code, cause, stack } = error;
    this.#forget(job);
    // Each call gets an error of its own, since a run writes its directory on it.
    job.reject(
      Object.assign(new RollpoolError(code, wordingOf(error), cause === undefined ? {} : { cause }), { stack }),
    );
  }

  #forget(job: PendingJob): void {
    this.#jobs.delete(job.requestId);
    if (this.#jobs.size === 0 && this.#life.state === "open") this.#supervisor.keepAlive(false);
  }

  #ready(id: number): void {
    const life = this.#life;
    this.#dispatcher.ready(id);
    if (life.state !== "opening" || --life.missing > 0) return;
    this.#life = { state: "open" };
    this.#supervisor.keepAlive(false);
    life.resolve();
  }

  #ended(id: number, workerId: string, { reason: ended, error, building, trace }: Ending): void {
    const life = this.#life;
    const jobs = [...(this.#dispatcher.seats.get(id)?.jobs ?? [])];
    const reason = ended === "closed" && life.state !== "closing" ? "recycled" : ended;
    if (reason !== "closed") this.#counts[COUNTED_AS[reason]]++;
    const exit = { workerId, reason, inFlight: jobs.length } as const;
    this.events.emit("workerExit", error ? withMessage(exit, wordingOf(error)) : { ...exit, message: null });

    if (life.state === "closing") {
      if (reason === "closed" && error) life.failure ??= error;
      if (this.#supervisor.staff.size === 0) life.resolve();
    } else if (life.state === "opening") life.reject(error ?? closed());
    else if (error && ended !== "closed") {
      this.#lastFailure = { error, building };
      // A build that is too slow will be no quicker on the next worker.
      if (reason === "build_timeout")
        for (const job of jobs) if (!job.isGroup) job.buildDeaths = Number.POSITIVE_INFINITY;
      this.#dispatcher.died(id, { building, traced: jobs.find((job) => job.trace === trace) });
    }
  }

  /** Degraded while a worker is missing or silent, and unhealthy once none can take work. */
  health(): "healthy" | "degraded" | "unhealthy" {
    // A pool whose workers have all failed starts another only when asked, and nobody asks an unhealthy host.
    if (this.#life.state === "open") this.#dispatcher.growTo(1);
    const seats = [...this.#dispatcher.seats.values()];
    const answering = seats.filter(({ id }) => this.#supervisor.staff.get(id)?.worker.isAnswering);
    if (answering.length === 0) return "unhealthy";
    const growing = seats.filter(({ state, arrival }) => state === "starting" && arrival === "growth");
    return answering.length + growing.length < Math.max(seats.length, this.#dispatcher.size) ? "degraded" : "healthy";
  }

  stats(): PoolStats {
    const open = this.#life.state !== "closing";
    const seats = open ? [...this.#dispatcher.seats.values()] : [];
    const workers = seats.map((seat) => workerStats(seat, this.#supervisor.staff.get(seat.id)));
    const inFlight = workers.reduce((sum, worker) => sum + worker.inFlight, 0);
    return { workers, queued: open ? this.#dispatcher.waiting : 0, inFlight, ...this.#counts };
  }

  close(): Promise<void> {
    if (this.#life.state === "closing") return this.#life.done;
    let resolve = (): void => {};
    const done = new Promise<void>((exited) => (resolve = exited)).then(() => {
      this.#supervisor.stop();
      if (life.failure) throw life.failure;
    });
    const life: Extract<Life, { state: "closing" }> = { state: "closing", done, resolve };
    this.#life = life;
    this.#supervisor.keepAlive(true);
    for (const job of [...this.#jobs.values()]) this.#reject(job, closed());
    for (const [id, { worker }] of this.#supervisor.staff)
      worker.close(Boolean(this.#dispatcher.seats.get(id)?.jobs.size));
    if (this.#supervisor.staff.size === 0) resolve();
    return done;
  }
}
