import { inspect } from "node:util";
import { LocalBackend } from "../src/backend/local/local-backend.js";
import { BackendServer } from "../src/backend/protocol/backend-server.js";
import { decodeFrame, FrameReader, FrameWriter } from "../src/backend/protocol/frames.js";
import {
  type FromWorker,
  type ToWorker,
  WORKER_PROTOCOL_VERSION,
  type WorkerConfig,
} from "../src/backend/protocol/messages.js";
import { RollpoolError, toErrorRecord } from "../src/core/errors.js";
import { loadModule } from "../src/env/load.js";
import { type PythonLoss, pythonMemoryBytes, supervision } from "../src/env/python/supervision.js";
import { ExitGate } from "../src/rollout/exit-gate.js";
import { StrayErrors, type Uncaught } from "../src/rollout/strays/stray-errors.js";
import { DeferredExit } from "./deferred-exit.js";
import { Tracer } from "./tracer.js";

const OUTPUT_MS = 50;

/** The operations that differ between a worker thread and a worker process. */
export interface WorkerPlatform {
  write(bytes: Buffer<ArrayBuffer>): void;
  /** The note must have reached the pool when this returns, because the worker may die right afterwards. */
  noteTrace(trace: number): void;
  /** Present where frames can be held up, until the event loop has turned and the pool has read earlier ones. */
  backlog?: {
    isEmpty(): boolean;
    /** Shows the pool that the worker is alive, by a way that is never held up. */
    pulse(): void;
  };
  memoryBytes(): number;
}

/** The inside of a worker, which serves a `LocalBackend` over frames. */
export class WorkerRuntime {
  readonly #platform: WorkerPlatform;
  readonly #writer: FrameWriter<FromWorker>;
  // The pool has checked the size of what it sends.
  readonly #reader = new FrameReader(Number.POSITIVE_INFINITY);
  readonly #tracer: Tracer;
  readonly #strays = new StrayErrors((text) => process.stderr.write(`${text}\n`));
  readonly #exitGate = new ExitGate();
  readonly #exit: DeferredExit;
  #config: WorkerConfig | undefined;
  #starting: Promise<void> | undefined;
  #backend: LocalBackend | undefined;
  #server: BackendServer | undefined;
  #closing = false;
  #lastHeartbeatAt = 0;
  #loopAtReady = performance.eventLoopUtilization();

  constructor(platform: WorkerPlatform) {
    this.#platform = platform;
    this.#writer = new FrameWriter(platform.write);
    this.#tracer = new Tracer(platform.noteTrace);
    this.#exit = new DeferredExit(this.#exitGate, {
      onExitCalled: () => this.#tracer.freeze(),
      sendReplies: () => this.#sendReplies(),
    });
    // If one group exits the process, those that finished in the same turn of the loop need not run again.
    process.on("exit", () => this.#sendReplies());
    process.on("uncaughtException", (thrown) => this.#onUncaught({ thrown }));
    process.on("unhandledRejection", (thrown, promise) => this.#onUncaught({ thrown, promise }));
  }

  receive(chunk: Buffer): void {
    try {
      for (const frame of this.#reader.push(chunk)) this.#handle(decodeFrame<ToWorker>(frame));
    } catch (thrown) {
      this.#crash(thrown);
    }
  }

  /** For when the pool has no more use for this worker. */
  exit(): never {
    return this.#exit.now(0);
  }

  #onUncaught(uncaught: Uncaught): void {
    // A deferred exit throws, and whatever follows from that is no fault of the environment.
    if (this.#exitGate.isClosed) return;
    if (!this.#strays.report(uncaught)) this.#crash(uncaught.thrown);
  }

  #crash(thrown: unknown): never {
    process.stderr.write(`${inspect(thrown)}\n`);
    return this.#exit.now(1);
  }

  #onPythonLoss({ reason, trace }: PythonLoss): void {
    this.#tracer.blame(trace);
    if (reason === "crashed") {
      this.#exit.soon(1);
      return;
    }
    this.#sendReplies();
    // Output travels apart from frames, and the pool should have the process's traceback first.
    setTimeout(() => this.#sendNow({ op: "stalled" }), OUTPUT_MS);
  }

  #memoryBytes(): number {
    return this.#platform.memoryBytes() + pythonMemoryBytes();
  }

  /** Returns whether everything has left the worker. */
  #sendReplies(): boolean {
    this.#backend?.saveReplies();
    this.#writer.flush();
    return this.#platform.backlog?.isEmpty() ?? true;
  }

  #handle(frame: ToWorker): void {
    if (this.#exitGate.isClosed) {
      if (frame.op === "close") this.exit();
      // New work is left for the pool to send elsewhere.
      if ("attempt" in frame || frame.op === "step") return;
    }
    if (frame.op === "start") this.#starting = this.#start(frame.body);
    else if (frame.op === "close") void this.#close();
    else this.#serve(frame);
  }

  #serve(frame: Exclude<ToWorker, { op: "start" | "close" }>): void {
    const backend = this.#backend;
    const server = this.#server;
    if (!backend || !server) throw new RollpoolError("PROTOCOL_ERROR", "A request came before the worker was ready.");
    if (frame.op === "step") {
      const { request_id } = frame;
      void backend.step(request_id, frame.body).then((body) => this.#send({ op: "stepped", request_id, body }));
    } else if (frame.op === "open") {
      server.open(frame.body.call_id, JSON.parse(frame.body.settings));
    } else if (frame.op === "session") {
      void server.answer(frame, () => backend.holdSession(frame.request_id, server.call(frame.body.call_id)));
    } else if ("attempt" in frame) {
      const answer = (): Promise<void> => server.answer(frame, () => server.serve(frame));
      if (frame.trace) void this.#tracer.run(frame.trace, answer);
      else void answer();
    } else {
      server.handle(frame);
    }
  }

  #send(frame: FromWorker): void {
    // After `process.exit`, an answer may come from code that should not have run.
    if (this.#exitGate.isClosed && ("attempt" in frame || frame.op === "stepped")) return;
    if (frame.op === "notice" && frame.body.notice.kind === "stray") {
      // Node reports a rejection after its rollout may have been answered, and the last answer ends the call.
      this.#writer.sendFirst(frame);
      return;
    }
    const limit = this.#config?.max_memory_bytes;
    // The pool must learn that the limit is passed before it gets an answer, after which it would send more work.
    if (limit && this.#memoryBytes() > limit) this.#sendHeartbeat();
    this.#writer.send(frame);
  }

  async #start({ protocol, config: text }: { protocol: number; config: string }): Promise<void> {
    // A `close` may be in the same chunk, and then nothing need be loaded.
    await Promise.resolve();
    if (this.#closing) return;
    try {
      if (protocol !== WORKER_PROTOCOL_VERSION) {
        throw new RollpoolError(
          "PROTOCOL_ERROR",
          "rollpool was upgraded under a running pool. Start the program again.",
        );
      }
      const config: WorkerConfig = JSON.parse(text);
      this.#config = config;
      supervision.supervisor = {
        stallMs: config.stall_ms,
        currentTrace: () => this.#tracer.current(),
        onLoss: (loss) => this.#onPythonLoss(loss),
      };
      this.#backend = new LocalBackend(await loadModule(config.env, config.args), {
        limits: config.limits,
        workerId: config.worker_id,
        onBuilding: (building) => this.#sendNow({ op: "building", body: building }),
        stallWatch: { limitMs: config.stall_ms, onProgress: () => this.#sendHeartbeatIfDue(config.beat_ms) },
        strays: this.#strays,
        exitGate: this.#exitGate,
        onReplies: (request_id, body, isUrgent) => {
          this.#writer.send({ op: "replies", request_id, body });
          if (isUrgent) this.#writer.flush();
        },
      });
      // A pool is of the same release as its workers.
      const { capabilities } = this.#backend;
      this.#server = new BackendServer(this.#backend, { send: (frame) => this.#send(frame), capabilities });
      if (config.eager) {
        this.#sendNow({ op: "building", body: true });
        await this.#backend.buildDatasets();
      }
      setInterval(() => this.#sendHeartbeat(), config.beat_ms);
      this.#loopAtReady = performance.eventLoopUtilization();
      this.#sendNow({
        op: "ready",
        body: { protocol, capabilities: [...capabilities], info: JSON.stringify(this.#backend.info) },
      });
    } catch (thrown) {
      await this.#backend?.close().catch(() => {});
      this.#sendNow({ op: "start_failed", body: toErrorRecord(thrown) });
    }
  }

  /** A busy event loop delays timers, so progress in the environment's code sends heartbeats too. */
  #sendHeartbeatIfDue(intervalMs: number): void {
    if (performance.now() - this.#lastHeartbeatAt >= intervalMs) this.#sendHeartbeat();
  }

  #sendHeartbeat(): void {
    this.#lastHeartbeatAt = performance.now();
    const { active, idle } = performance.eventLoopUtilization(this.#loopAtReady);
    this.#sendNow({ op: "beat", body: { memory_bytes: this.#memoryBytes(), busy_ms: active, idle_ms: idle } });
    const { backlog } = this.#platform;
    if (backlog && !backlog.isEmpty()) backlog.pulse();
  }

  #sendNow(frame: FromWorker): void {
    this.#writer.send(frame);
    this.#writer.flush();
  }

  async #close(): Promise<void> {
    this.#closing = true;
    await this.#starting;
    const failure = await this.#backend?.close().catch(toErrorRecord);
    this.#sendNow({ op: "closed", body: failure ?? null });
  }
}
