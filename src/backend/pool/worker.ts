import { fromErrorRecord, messageOf, RollpoolError } from "../../core/errors.js";
import { type MessageText, option, words } from "../../core/wording.js";
import type { EnvInfo } from "../../records/backend.js";
import type { Capabilities } from "../../records/capabilities.js";
import { decodeFrame, FrameReader, FrameWriter } from "../protocol/frames.js";
import {
  type FromWorker,
  type ToCaller,
  type ToWorker,
  WORKER_PROTOCOL_VERSION,
  type WorkerConfig,
} from "../protocol/messages.js";
import type { LastActivity } from "./blame.js";
import type { PoolSettings } from "./options.js";
import { type HandleEvents, NO_TRACE, type StartWorker, type WorkerHandle } from "./worker-handle.js";

/** How a worker ended. */
export interface WorkerEnding {
  reason: "closed" | "crashed" | "stalled" | "start_failed" | "build_timeout";
  /** This is null after an orderly close. */
  error: RollpoolError | null;
  activity: LastActivity;
  /** The last trace id that the worker noted. */
  traceId: number;
}

type Outcome = Omit<WorkerEnding, "traceId">;

type Lifecycle =
  | { state: "starting"; task: "load the environment" | "build its dataset"; elapsedMs: number }
  | { state: "running" }
  | { state: "building"; task: "build its dataset"; elapsedMs: number }
  // The worker has been asked to run the environment's `close` hook.
  | { state: "closing"; leftMs: number; maxSilentMs: number }
  // The outcome is settled, and only the exit is awaited.
  | { state: "exiting"; outcome: Outcome; leftMs: number }
  | { state: "exited" };

export type WorkFrame =
  ToCaller | Extract<FromWorker, { op: "result" | "error" | "progress" | "beat" | "stepped" | "replies" }>;

interface WorkerEvents {
  ready(info: EnvInfo, capabilities: Capabilities): void;
  frame(frame: WorkFrame): void;
  output(text: string): void;
  /** Is called exactly once. */
  ended(ending: WorkerEnding): void;
}

/** How many characters of a worker's last output go into the error of its death. */
const TAIL_LENGTH = 3000;
const CLOSE_MS = 20_000;
/** The time to close for a worker with no orderly work to finish: one that is starting, spinning, or told to exit. */
const QUICK_CLOSE_MS = 2000;

/** One worker as the pool sees it: the handshake, its clocks, and how it ended. */
export class PoolWorker {
  readonly name: string;
  readonly #handle: WorkerHandle;
  readonly #settings: PoolSettings;
  readonly #heartbeatMs: number;
  readonly #events: WorkerEvents;
  readonly #reader: FrameReader;
  readonly #writer: FrameWriter<ToWorker>;
  #lifecycle: Lifecycle = { state: "starting", task: "load the environment", elapsedMs: 0 };
  #silentMs = 0;
  #tail = "";

  constructor(start: StartWorker, config: WorkerConfig, settings: PoolSettings, events: WorkerEvents) {
    this.name = config.worker_id;
    this.#settings = settings;
    this.#heartbeatMs = config.beat_ms;
    this.#events = events;
    this.#reader = new FrameReader(Math.max(settings.limits.maxFrameBytes, settings.limits.maxGroupBytes));
    this.#writer = new FrameWriter((bytes) => this.#handle.write(bytes));
    this.#handle = startSafely(start, {
      data: (chunk) => this.#receive(chunk),
      output: (text) => {
        this.#tail = (this.#tail + text).slice(-TAIL_LENGTH);
        events.output(text);
      },
      pulse: () => {
        this.#silentMs = 0;
      },
      exit: (how, traceId) => this.#onExit(how, traceId),
    });
    this.send({ op: "start", body: { protocol: WORKER_PROTOCOL_VERSION, config: JSON.stringify(config) } });
  }

  get pid(): number | undefined {
    return this.#handle.pid;
  }

  hasBeenStartingFor(ms: number): boolean {
    return this.#lifecycle.state === "starting" && this.#lifecycle.elapsedMs > ms;
  }

  /** This is false while the worker starts or ends, and once it has been silent for a good part of the stall limit. */
  get isAnswering(): boolean {
    const { state } = this.#lifecycle;
    const maxSilentMs = Math.min(this.#settings.stallTimeoutMs / 2, 5000) + this.#heartbeatMs;
    return state === "building" || (state === "running" && this.#silentMs <= maxSilentMs);
  }

  send(frame: ToWorker): void {
    this.#writer.send(frame);
  }

  /** A busy worker has requests in flight, one of which may be spinning. */
  close({ isBusy }: { isBusy: boolean }): void {
    const { state } = this.#lifecycle;
    if (state === "closing" || state === "exiting" || state === "exited") return;
    const leftMs = state === "starting" ? QUICK_CLOSE_MS : CLOSE_MS;
    this.#lifecycle = { state: "closing", leftMs, maxSilentMs: isBusy ? QUICK_CLOSE_MS + this.#heartbeatMs : CLOSE_MS };
    this.send({ op: "close" });
  }

  /** Ends a worker that cannot be used. */
  refuse(error: RollpoolError): void {
    this.#kill("start_failed", error);
  }

  /** Advances the worker's clocks by a time during which the pool could have heard from it. */
  tick(ms: number): void {
    const lifecycle = this.#lifecycle;
    this.#silentMs += ms;
    if (lifecycle.state === "running") {
      this.#killIfStalled();
    } else if (lifecycle.state === "starting" || lifecycle.state === "building") {
      lifecycle.elapsedMs += ms;
      this.#killIfOverdue(lifecycle);
    } else if (lifecycle.state === "closing") {
      lifecycle.leftMs -= ms;
      if (lifecycle.leftMs < 0 || this.#silentMs > lifecycle.maxSilentMs) this.#kill("closed", null);
    } else if (lifecycle.state === "exiting") {
      lifecycle.leftMs -= ms;
      // A thread inside a native call cannot be killed, so in the end the pool stops waiting for it.
      if (lifecycle.leftMs < -QUICK_CLOSE_MS) this.#onExit("could not be ended", NO_TRACE);
      else if (lifecycle.leftMs < 0) this.#handle.kill();
    }
  }

  #killIfStalled(): void {
    const { stallTimeoutMs } = this.#settings;
    if (this.#silentMs > stallTimeoutMs + 2 * this.#heartbeatMs) this.#killStalled();
  }

  #killStalled(): void {
    const { stallTimeoutMs } = this.#settings;
    const what = words`blocked its event loop for over ${stallTimeoutMs} ms (${option("stallTimeoutMs")})`;
    this.#kill("stalled", this.#error("WORKER_STALLED", what));
  }

  #killIfOverdue({ state, task, elapsedMs }: Extract<Lifecycle, { state: "starting" | "building" }>): void {
    const { startupTimeoutMs } = this.#settings;
    if (elapsedMs <= startupTimeoutMs) return;
    const what = words`did not ${task} within ${startupTimeoutMs} ms (${option("startupTimeoutMs")}). Raise that if it needs longer`;
    this.#kill(state === "starting" ? "start_failed" : "build_timeout", this.#error("STARTUP_TIMEOUT", what));
  }

  #receive(chunk: Buffer): void {
    this.#silentMs = 0;
    let frames: FromWorker[];
    try {
      frames = this.#reader.push(chunk).map((frame) => decodeFrame<FromWorker>(frame));
    } catch (thrown) {
      const reason = this.#lifecycle.state === "starting" ? "start_failed" : "crashed";
      this.#kill(reason, this.#error("WORKER_CRASHED", `broke its channel (${messageOf(thrown)})`));
      return;
    }
    for (const frame of frames) this.#onFrame(frame);
  }

  #onFrame(frame: FromWorker): void {
    const { state } = this.#lifecycle;
    if (state === "exited") return;
    if (frame.op === "ready") {
      if (state !== "starting") return;
      this.#lifecycle = { state: "running" };
      this.#events.ready(JSON.parse(frame.body.info), new Set(frame.body.capabilities));
    } else if (frame.op === "building") {
      this.#onBuilding(frame.body);
    } else if (frame.op === "stalled") {
      this.#killStalled();
    } else if (frame.op === "start_failed") {
      if (state === "starting") this.refuse(fromErrorRecord(frame.body));
    } else if (frame.op === "closed") {
      if (state !== "closing") return;
      const error = frame.body && fromErrorRecord(frame.body);
      const outcome: Outcome = { reason: "closed", error, activity: "running" };
      this.#lifecycle = { state: "exiting", outcome, leftMs: QUICK_CLOSE_MS };
      this.#handle.end();
    } else {
      this.#events.frame(frame);
    }
  }

  /** Each build gets the whole startup timeout, including an eager build that is part of the start. */
  #onBuilding(isBuilding: boolean): void {
    const { state } = this.#lifecycle;
    const task = "build its dataset";
    if (state === "starting") {
      this.#lifecycle = { state, task, elapsedMs: 0 };
    } else if (state === "running" || state === "building") {
      this.#lifecycle = isBuilding ? { state: "building", task, elapsedMs: 0 } : { state: "running" };
    }
  }

  #kill(reason: WorkerEnding["reason"], error: RollpoolError | null): void {
    const { state } = this.#lifecycle;
    if (state === "exiting" || state === "exited") return;
    let activity: LastActivity = state === "building" ? "building" : "running";
    if (reason === "build_timeout") activity = "build-timeout";
    this.#lifecycle = { state: "exiting", outcome: { reason, error, activity }, leftMs: 0 };
    this.#handle.kill();
  }

  #onExit(how: string, traceId: number): void {
    const lifecycle = this.#lifecycle;
    if (lifecycle.state === "exited") return;
    this.#lifecycle = { state: "exited" };
    this.#events.ended({ ...this.#outcomeOfExit(lifecycle, how), traceId });
  }

  #outcomeOfExit(lifecycle: Exclude<Lifecycle, { state: "exited" }>, how: string): Outcome {
    switch (lifecycle.state) {
      case "exiting":
        return lifecycle.outcome;
      case "closing":
        return { reason: "closed", error: null, activity: "running" };
      case "starting": {
        const error = this.#error("ENV_LOAD_FAILED", `${how} while loading the environment`);
        return { reason: "start_failed", error, activity: "running" };
      }
      case "building": {
        const error = this.#error("DATASET_FAILED", `${how} while building its dataset`);
        return { reason: "crashed", error, activity: "building" };
      }
      case "running":
        return { reason: "crashed", error: this.#error("WORKER_CRASHED", how), activity: "running" };
    }
  }

  #error(code: RollpoolError["code"], what: MessageText): RollpoolError {
    // A tail that was cut loses its first word, which may be part of a key that could then not be recognised.
    const tail = this.#tail.length < TAIL_LENGTH ? this.#tail : this.#tail.replace(/^\S{1,1000}/, "");
    const output = tail.trim();
    return new RollpoolError(code, words`The worker ${what}.${output ? ` Its last output:\n${output}` : ""}`);
  }
}

/** A start that throws is reported like any other failed start. */
function startSafely(start: StartWorker, events: HandleEvents): WorkerHandle {
  try {
    return start(events);
  } catch (thrown) {
    setImmediate(() => events.exit(`could not be started (${messageOf(thrown)})`, NO_TRACE));
    return { pid: undefined, write() {}, end() {}, kill() {} };
  }
}
