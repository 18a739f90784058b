import { cancelled, closed, failedBecause, fromErrorRecord, RollpoolError } from "../../core/errors.js";
import { type Limits, tooManyGroups } from "../../core/limits.js";
import { withMessage, wordingOf } from "../../core/wording.js";
import { socketsPerProcess } from "../../model/open-files.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import { type Call, secretsOf } from "../../records/call.js";
import type { Capabilities } from "../../records/capabilities.js";
import { groupOf } from "../../records/group-request.js";
import type { ReplyUpdate } from "../../records/saved-replies.js";
import type { Session } from "../../records/session.js";
import type { Answer } from "../protocol/messages.js";
import { PendingReplies } from "../protocol/pending-replies.js";
import { RequestBackend } from "../protocol/request-backend.js";
import type { LastActivity } from "./blame.js";
import type { DropReason } from "./dispatcher.js";
import { PoolEmitter, type PoolStats } from "./events.js";
import { type Health, healthOf } from "./health.js";
import { noDeaths } from "./job.js";
import type { PoolSettings } from "./options.js";
import { type JobRequest, kindOf, needsDataset, type PendingJob, recordsFailure } from "./pending-job.js";
import { PoolSession, type SessionJob } from "./session.js";
import { SplitDispatcher } from "./split-dispatcher.js";
import { COUNTED_AS, newCounts, workerStats } from "./stats.js";
import { type AnswerFrame, type EnvToLoad, Supervisor } from "./supervisor.js";
import type { WorkerEnding } from "./worker.js";
import { MAX_TRACE_ID, NO_TRACE, type StartWorker } from "./worker-handle.js";

type Lifecycle =
  | { state: "opening"; workersMissing: number; resolve(): void; reject(error: RollpoolError): void }
  | { state: "open" }
  | Closing;

interface Closing {
  state: "closing";
  done: Promise<void>;
  onAllExited(): void;
  /** The first error of an environment's `close` hook. */
  failure?: RollpoolError;
}

/** A back end over supervised workers. It settles requests; `SplitDispatcher` decides, and `Supervisor` runs the workers. */
export class Pool extends RequestBackend implements Backend {
  readonly limits: Limits;
  readonly events = new PoolEmitter();
  readonly #supervisor: Supervisor;
  readonly #dispatcher: SplitDispatcher<PendingJob>;
  /** Jobs and sessions are both found by the id of their request. */
  readonly #jobs = new Map<string, PendingJob>();
  readonly #sessions = new Map<string, PoolSession>();
  readonly #replies: PendingReplies<PendingJob>;
  readonly #counts = newCounts();
  readonly #processCount: number;
  #lifecycle: Lifecycle = { state: "open" };
  #lastTraceId = NO_TRACE;
  #sessionJobCount = 0;
  /** The latest death of a worker, which is the cause of the jobs that the dispatcher drops next. */
  #lastDeath: { error: RollpoolError; activity: LastActivity } = { error: closed(), activity: "running" };

  static async open(env: EnvToLoad, settings: PoolSettings): Promise<Pool> {
    const startWorker =
      settings.isolation === "thread"
        ? (await import("./start-thread.js")).startThread
        : (await import("./start-process.js")).startProcess;
    const pool = new Pool(startWorker, env, settings);
    try {
      await pool.#open(settings.buildDataset === "eager" ? settings.numWorkers : 1);
    } catch (error) {
      await pool.close().catch(() => {});
      throw error;
    }
    return pool;
  }

  private constructor(startWorker: StartWorker, env: EnvToLoad, settings: PoolSettings) {
    super();
    const { numWorkers, maxWorkerAttempts, maxGroupsPerWorker } = settings;
    this.limits = settings.limits;
    this.#replies = new PendingReplies(this.limits.maxSavedReplyBytes, (notice) => this.emitNotice(notice));
    this.#processCount = settings.isolation === "process" ? numWorkers : 1;
    this.#supervisor = new Supervisor(startWorker, env, settings, this.events, {
      ready: (id) => this.#onReady(id),
      slow: (id) => this.#dispatcher.stopAwaiting(id),
      oversized: (id) => this.#dispatcher.recycle(id),
      ended: (id, name, ending) => this.#onEnded(id, name, ending),
      answer: (id, frame) => this.#onAnswer(id, frame),
    });
    this.#dispatcher = new SplitDispatcher<PendingJob>(
      { numWorkers, maxAttempts: maxWorkerAttempts, maxGroups: maxGroupsPerWorker },
      {
        start: (id) => this.#startWorker(id),
        send: (id, job, traced) => this.#send(id, job, traced),
        retire: (id) => this.#supervisor.workers.get(id)?.worker.close({ isBusy: false }),
        pauseStarts: (ms) => setTimeout(() => this.#dispatcher.resumeStarts(), ms).unref(),
        drop: (job, reason) => this.#drop(job, reason),
      },
    );
  }

  #open(workerCount: number): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#lifecycle = { state: "opening", workersMissing: workerCount, resolve, reject };
      this.#dispatcher.growTo(workerCount);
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
    return this.#processCount * socketsPerProcess();
  }

  /** `call` names the environment's other models, and how long a step may take. */
  openSession(call: Call): Session {
    return new PoolSession((session) => this.#submitSession(session, call));
  }

  #submitSession(session: PoolSession, call: Call): SessionJob {
    this.#sessionJobCount++;
    const requestId = `session.${this.#sessionJobCount}`;
    this.#sessions.set(requestId, session);
    const answer = this.submit(requestId, call, { op: "session", body: { call_id: call.id } }, 1);
    const job = this.#jobs.get(requestId);
    return {
      ending: answer.finally(() => this.#sessions.delete(requestId)),
      cancel: () => this.cancel(requestId),
      shouldMove: () => job !== undefined && this.#dispatcher.shouldMove(job),
    };
  }

  protected submit(requestId: string, call: Call | undefined, request: JobRequest, attempt: number): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#lifecycle.state === "closing") throw closed();
      if (this.#jobs.size >= this.limits.maxPendingGroups) throw tooManyGroups(this.limits);
      this.#lastTraceId = (this.#lastTraceId % MAX_TRACE_ID) + 1;
      const job: PendingJob = {
        kind: kindOf(request),
        needsDataset: needsDataset(request),
        // The dispatcher counts the attempt when it sends the job.
        attempt: attempt - 1,
        cancelled: false,
        deaths: noDeaths(),
        requestId,
        traceId: this.#lastTraceId,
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
    const workerId = this.#dispatcher.workerOf(job);
    if (workerId !== undefined) {
      this.#supervisor.workers.get(workerId)?.worker.send({ op: "cancel", request_id: requestId });
    }
    this.#dispatcher.cancel(job);
  }

  release(call: Call): void {
    for (const { calls } of this.#supervisor.workers.values()) calls.release(call);
    // A stalled worker may never confirm a cancellation, and that must not keep the caller's process alive.
    if (this.#lifecycle.state === "open" && !this.#hasWantedJob()) this.#supervisor.keepAlive(false);
  }

  health(): Health {
    // A pool whose workers have all failed starts another only when it gets work, and nobody sends work to an
    // unhealthy host. So the probe itself asks for a worker.
    if (this.#lifecycle.state === "open") this.#dispatcher.growTo(1);
    return healthOf(this.#dispatcher, (id) => this.#supervisor.workers.get(id)?.worker.isAnswering ?? false);
  }

  stats(): PoolStats {
    if (this.#lifecycle.state === "closing") return { workers: [], queued: 0, inFlight: 0, ...this.#counts };
    const loads = [...this.#dispatcher.workers.values()];
    const workers = loads.map((load) => workerStats(load, this.#supervisor.workers.get(load.id)));
    const inFlight = workers.reduce((sum, worker) => sum + worker.inFlight, 0);
    return { workers, queued: this.#dispatcher.waiting, inFlight, ...this.#counts };
  }

  close(): Promise<void> {
    if (this.#lifecycle.state === "closing") return this.#lifecycle.done;
    let onAllExited = (): void => {};
    const allExited = new Promise<void>((resolve) => {
      onAllExited = resolve;
    });
    const done = allExited.then(() => {
      this.#supervisor.stop();
      if (closing.failure) throw closing.failure;
    });
    const closing: Closing = { state: "closing", done, onAllExited };
    this.#lifecycle = closing;

    this.#supervisor.keepAlive(true);
    for (const job of [...this.#jobs.values()]) this.#reject(job, closed());
    for (const [id, { worker }] of this.#supervisor.workers) worker.close({ isBusy: this.#jobsOn(id).length > 0 });
    if (this.#supervisor.workers.size === 0) onAllExited();
    return done;
  }

  #hasWantedJob(): boolean {
    for (const job of this.#jobs.values()) {
      if (!job.cancelled) return true;
    }
    return false;
  }

  #jobsOn(workerId: number): PendingJob[] {
    return [...(this.#dispatcher.workers.get(workerId)?.jobs ?? [])];
  }

  #startWorker(id: number): void {
    if (this.#lifecycle.state === "closing") return;
    this.#counts.workerStarts++;
    this.#supervisor.start(id);
  }

  #send(workerId: number, job: PendingJob, traced: boolean): void {
    const supervised = this.#supervisor.workers.get(workerId);
    if (!supervised || this.#lifecycle.state === "closing") return;
    const { worker, calls } = supervised;
    const { requestId, call } = job;
    const request = this.#replies.addTo(job, job.request);
    if (job.attempt > 1 && !recordsFailure(request)) this.#counts.retries++;
    if (call && !calls.has(call)) calls.open(call, secretsOf(call.settings));
    worker.send({ request_id: requestId, attempt: job.attempt, trace: traced ? job.traceId : NO_TRACE, ...request });
    if (job.kind === "session") {
      this.#sessions.get(requestId)?.placed((body) => worker.send({ op: "step", request_id: requestId, body }));
    }
  }

  #drop(job: PendingJob, reason: DropReason): void {
    if (reason === "cancelled") {
      this.#reject(job, cancelled());
    } else if (reason === "session-lost") {
      this.#reject(job, new RollpoolError("SESSION_LOST", "The session's worker died, and its episode with it."));
    } else if (reason === "no-workers") {
      const cause = this.#lastDeath.error;
      this.#reject(job, failedBecause("NO_WORKERS", "No worker is left, and none can be started", cause));
    } else {
      this.#failCulprit(job);
    }
  }

  /** A group still owes its results, so a healthy worker writes them as errors, and runs none of the row's hooks. */
  #failCulprit(job: PendingJob): void {
    const { error, activity } = this.#lastDeath;
    const { request, call } = job;
    if (activity !== "running" || request.op !== "run_group" || request.body.group.kind === "fail") {
      this.#reject(job, error);
      return;
    }
    const { group } = request.body;
    const failure = { code: error.code, message: error.message };
    const failing = { kind: "fail", request: group, error: failure, replies: group.replies } as const;
    job.request = { op: "run_group", body: { ...request.body, group: failing } };
    // Recording the error is not another attempt at the group.
    job.attempt--;
    job.deaths = { ...noDeaths(), building: job.deaths.building };
    this.events.emit("groupFailed", { groupId: `${call?.settings.run_id}-${group.group}`, ...failure });
    this.#dispatcher.submit(job);
  }

  #reject(job: PendingJob, error: RollpoolError): void {
    const { code, cause, stack } = error;
    this.#forget(job);
    // Each job gets a copy of the error, since a run writes its own directory on the error that it receives.
    const copy = new RollpoolError(code, wordingOf(error), cause === undefined ? {} : { cause });
    job.reject(Object.assign(copy, { stack }));
  }

  #forget(job: PendingJob): void {
    this.#jobs.delete(job.requestId);
    this.#replies.forget(job);
    if (this.#jobs.size === 0 && this.#lifecycle.state === "open") this.#supervisor.keepAlive(false);
  }

  #onAnswer(workerId: number, frame: AnswerFrame): void {
    if (frame.op === "stepped") {
      this.#sessions.get(frame.request_id)?.answered(frame.body);
      return;
    }
    if (frame.op === "progress") {
      this.receiveProgress(frame);
      return;
    }
    const job = this.#jobs.get(frame.request_id);
    if (!job) return;
    if (frame.op === "replies") {
      this.#onReplies(job, frame.body);
      return;
    }
    const isCurrentAttempt = this.#dispatcher.answered(workerId, job, frame.attempt);
    if (!isCurrentAttempt) return;
    if (frame.op === "error") {
      this.#reject(job, fromErrorRecord(frame.body));
      return;
    }
    if (job.kind === "group") this.#counts.completedGroups++;
    this.#forget(job);
    job.resolve(frame.body);
    // The maps that held the job keep it until the next full collection, and it must not keep its answer too.
    job.resolve = ignore;
    job.reject = ignore;
  }

  #onReplies(job: PendingJob, update: ReplyUpdate): void {
    const { request, call } = job;
    this.#replies.receive(job, request, update);
    if (request.op !== "run_group" || !call?.settings.keeps_replies) return;
    call.caller.notify({ kind: "replies", group: groupOf(request.body.group), update });
  }

  #onReady(workerId: number): void {
    const lifecycle = this.#lifecycle;
    this.#dispatcher.ready(workerId);
    if (lifecycle.state !== "opening") return;
    lifecycle.workersMissing--;
    if (lifecycle.workersMissing > 0) return;
    this.#lifecycle = { state: "open" };
    this.#supervisor.keepAlive(false);
    lifecycle.resolve();
  }

  #onEnded(id: number, name: string, ending: WorkerEnding): void {
    const lifecycle = this.#lifecycle;
    const { error, activity } = ending;
    const jobs = this.#jobsOn(id);
    this.#reportExit(name, ending, jobs.length);

    if (lifecycle.state === "closing") {
      if (ending.reason === "closed" && error) lifecycle.failure ??= error;
      if (this.#supervisor.workers.size === 0) lifecycle.onAllExited();
    } else if (lifecycle.state === "opening") {
      lifecycle.reject(error ?? closed());
    } else if (error && ending.reason !== "closed") {
      this.#lastDeath = { error, activity };
      this.#dispatcher.died(id, { activity, tracedJob: jobs.find((job) => job.traceId === ending.traceId) });
    }
  }

  #reportExit(workerId: string, ending: WorkerEnding, inFlight: number): void {
    const wasRecycled = ending.reason === "closed" && this.#lifecycle.state !== "closing";
    const reason = wasRecycled ? "recycled" : ending.reason;
    if (reason !== "closed") this.#counts[COUNTED_AS[reason]]++;
    const exit = { workerId, reason, inFlight } as const;
    const event = ending.error ? withMessage(exit, wordingOf(ending.error)) : { ...exit, message: null };
    this.events.emit("workerExit", event);
  }
}

function ignore(): void {}
