import { fromErrorRecord, messageOf, RollpoolError } from "../../core/errors.js";
import { type MessageText, option, words } from "../../core/wording.js";
import type { EnvInfo } from "../../records/backend.js";
import type { Capabilities } from "../../records/capabilities.js";
import { decodeFrame, FrameReader, FrameWriter } from "../protocol/frames.js";
import type { ToCaller } from "../protocol/messages.js";
import { type FromWorker, PROTOCOL_VERSION, type ToWorker, type WorkerConfig } from "../protocol/messages.js";
import type { Link, StartLink } from "./link.js";
import type { PoolSettings } from "./options.js";

/** How a worker's life ended. */
export interface Ending {
  reason: "closed" | "crashed" | "stalled" | "start_failed" | "build_timeout";
  /** Null after an orderly close. */
  error: RollpoolError | null;
  building: boolean;
  trace: number;
}

type Life =
  | { state: "starting"; forMs: number; loaded?: true }
  | { state: "running" }
  | { state: "building"; forMs: number }
  | { state: "closing"; leftMs: number; maxSilentMs: number }
  | { state: "ending"; reason: Ending["reason"]; error: RollpoolError | null; building: boolean; leftMs: number };

export type WorkFrame = ToCaller | Extract<FromWorker, { op: "result" | "error" | "beat" | "stepped" }>;

interface WorkerEvents {
  ready(info: EnvInfo, capabilities: Capabilities): void;
  frame(frame: WorkFrame): void;
  output(text: string): void;
  /** Once. */
  ended(ending: Ending): void;
}

const TAIL_LENGTH = 3000;
const CLOSE_MS = 20_000;
/** For a closing worker that has no business being busy: one that is still starting, spinning, or told to exit. */
const IMPATIENT_MS = 2000;

/** One worker's life as the pool sees it: the handshake, its clocks, and how it ended. */
export class PoolWorker {
  readonly name: string;
  readonly link: Link;
  readonly #settings: PoolSettings;
  readonly #beatMs: number;
  readonly #events: WorkerEvents;
  readonly #reader: FrameReader;
  readonly #writer: FrameWriter<ToWorker>;
  #life: Life = { state: "starting", forMs: 0 };
  #silentMs = 0;
  #tail = "";
  #ended = false;

  constructor(start: StartLink, config: WorkerConfig, settings: PoolSettings, events: WorkerEvents) {
    this.name = config.worker_id;
    this.#settings = settings;
    this.#beatMs = config.beat_ms;
    this.#events = events;
    this.#reader = new FrameReader(settings.limits.maxFrameBytes);
    this.#writer = new FrameWriter((bytes) => this.link.write(bytes));
    this.link = startSafely(start, {
      data: (chunk) => this.#receive(chunk),
      output: (text) => {
        this.#tail = (this.#tail + text).slice(-TAIL_LENGTH);
        events.output(text);
      },
      exit: (how, trace) => this.#exited(how, trace),
    });
    this.send({ op: "start", body: { protocol: PROTOCOL_VERSION, config: JSON.stringify(config) } });
  }

  get startingForMs(): number | undefined {
    return this.#life.state === "starting" ? this.#life.forMs : undefined;
  }

  /** False while it starts or ends, and once it has been silent for a good part of the stall limit. */
  get isAnswering(): boolean {
    const { state } = this.#life;
    const patienceMs = Math.min(this.#settings.stallTimeoutMs / 2, 5000) + this.#beatMs;
    return state === "building" || (state === "running" && this.#silentMs <= patienceMs);
  }

  send(frame: ToWorker): void {
    this.#writer.send(frame);
  }

  /** `busy` says whether it has requests in flight, one of which may be spinning. */
  close(busy: boolean): void {
    const { state } = this.#life;
    if (state === "closing" || state === "ending") return;
    const leftMs = state === "starting" ? IMPATIENT_MS : CLOSE_MS;
    this.#life = { state: "closing", leftMs, maxSilentMs: busy ? IMPATIENT_MS + this.#beatMs : CLOSE_MS };
    this.send({ op: "close" });
  }

  /** Ends a worker that cannot be used. */
  refuse(error: RollpoolError): void {
    this.#kill("start_failed", error);
  }

  /** Advances its clocks by time during which the caller could have heard from it. */
  tick(ms: number): void {
    const life = this.#life;
    const { startupTimeoutMs, stallTimeoutMs } = this.#settings;
    this.#silentMs += ms;
    if (life.state === "running") {
      if (this.#silentMs <= stallTimeoutMs + 2 * this.#beatMs) return;
      this.#kill(
        "stalled",
        this.#error(
          "WORKER_STALLED",
          words`blocked its event loop for over ${stallTimeoutMs} ms (${option("stallTimeoutMs")})`,
        ),
      );
    } else if (life.state === "starting" || life.state === "building") {
      life.forMs += ms;
      if (life.forMs <= startupTimeoutMs) return;
      const task = life.state === "starting" && !life.loaded ? "load the environment" : "build its dataset";
      const error = this.#error(
        "STARTUP_TIMEOUT",
        words`did not ${task} within ${startupTimeoutMs} ms (${option("startupTimeoutMs")}). Raise that if it needs longer`,
      );
      this.#kill(life.state === "starting" ? "start_failed" : "build_timeout", error);
    } else {
      life.leftMs -= ms;
      if (life.state === "closing") {
        if (life.leftMs < 0 || this.#silentMs > life.maxSilentMs) this.#kill("closed", null);
      } else if (life.leftMs < -IMPATIENT_MS)
        this.#exited("could not be ended", 0); // A thread inside a native call.
      else if (life.leftMs < 0) this.link.kill();
    }
  }

  #receive(chunk: Buffer): void {
    this.#silentMs = 0;
    let frames: FromWorker[];
    try {
      frames = this.#reader.push(chunk).map((frame) => decodeFrame<FromWorker>(frame));
    } catch (thrown) {
      const reason = this.#life.state === "starting" ? "start_failed" : "crashed";
      this.#kill(reason, this.#error("WORKER_CRASHED", `broke its channel (${messageOf(thrown)})`));
      return;
    }
    for (const frame of frames) if (!this.#ended) this.#handle(frame);
  }

  #handle(frame: FromWorker): void {
    const { state } = this.#life;
    if (frame.op === "ready") {
      if (state !== "starting") return;
      this.#life = { state: "running" };
      this.#events.ready(JSON.parse(frame.body.info), new Set(frame.body.capabilities));
    } else if (frame.op === "building") {
      // An eager build has a clock of its own too.
      if (state === "starting") this.#life = { state, forMs: 0, loaded: true };
      else if (state === "running" || state === "building")
        this.#life = frame.body ? { state: "building", forMs: 0 } : { state: "running" };
    } else if (frame.op === "start_failed") {
      if (state === "starting") this.refuse(fromErrorRecord(frame.body));
    } else if (frame.op === "closed") {
      if (state !== "closing") return;
      const error = frame.body && fromErrorRecord(frame.body);
      this.#life = { state: "ending", reason: "closed", error, building: false, leftMs: IMPATIENT_MS };
      this.link.end();
    } else this.#events.frame(frame);
  }

  #kill(reason: Ending["reason"], error: RollpoolError | null): void {
    if (this.#life.state === "ending") return;
    this.#life = { state: "ending", reason, error, building: this.#life.state === "building", leftMs: 0 };
    this.link.kill();
  }

  #exited(how: string, trace: number): void {
    if (this.#ended) return;
    this.#ended = true;
    const life = this.#life;
    const building = life.state === "building";
    const end = (reason: Ending["reason"], error: RollpoolError | null): void =>
      this.#events.ended({ reason, error, building, trace });
    if (life.state === "ending")
      this.#events.ended({ reason: life.reason, error: life.error, building: life.building, trace });
    else if (life.state === "closing") end("closed", null);
    else if (life.state === "starting")
      end("start_failed", this.#error("ENV_LOAD_FAILED", `${how} while loading the environment`));
    else
      end(
        "crashed",
        building
          ? this.#error("DATASET_FAILED", `${how} while building its dataset`)
          : this.#error("WORKER_CRASHED", how),
      );
  }

  #error(code: RollpoolError["code"], what: MessageText): RollpoolError {
    // A tail that was cut loses its first word, which may be part of a key that could then not be recognised.
    const output = (this.#tail.length < TAIL_LENGTH ? this.#tail : this.#tail.replace(/^\S{1,1000}/, "")).trim();
    return new RollpoolError(code, words`The worker ${what}.${output ? ` Its last output:\n${output}` : ""}`);
  }
}

/** A start that throws is reported like any other failed start. */
function startSafely(start: StartLink, events: Parameters<StartLink>[0]): Link {
  try {
    return start(events);
  } catch (thrown) {
    setImmediate(() => events.exit(`could not be started (${messageOf(thrown)})`, 0));
    return { pid: undefined, write() {}, end() {}, kill() {} };
  }
}
