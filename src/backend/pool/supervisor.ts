import { RollpoolError } from "../../core/errors.js";
import { redactError, secretsIn, secretVariables } from "../../core/redact.js";
import { option, words } from "../../core/wording.js";
import type { EnvInfo } from "../../records/backend.js";
import type { Capabilities } from "../../records/capabilities.js";
import { changedFiles, describeFiles, isSameCode } from "../../records/env-files.js";
import { isToCaller, type WorkerConfig } from "../protocol/messages.js";
import { PeerCalls } from "../protocol/peer-calls.js";
import type { PoolEmitter } from "./events.js";
import type { PoolSettings } from "./options.js";
import { PoolWorker, type WorkerEnding, type WorkFrame } from "./worker.js";
import type { StartWorker } from "./worker-handle.js";

export type EnvToLoad = Pick<WorkerConfig, "env" | "args">;

export type AnswerFrame = Extract<WorkFrame, { op: "result" | "error" | "progress" | "stepped" | "replies" }>;

export interface SupervisedWorker {
  worker: PoolWorker;
  /** The calls that have been opened on this worker. */
  calls: PeerCalls;
  lastHeartbeat?: Extract<WorkFrame, { op: "beat" }>["body"];
}

interface SupervisorEvents {
  ready(id: number): void;
  /** The worker has been starting for much longer than the first one took. */
  slow(id: number): void;
  /** The worker is above its memory limit. This repeats with each heartbeat. */
  oversized(id: number): void;
  answer(id: number, frame: AnswerFrame): void;
  ended(id: number, name: string, ending: WorkerEnding): void;
}

/** Owns the pool's workers: starts them, keeps their clocks, and routes what they send. */
export class Supervisor {
  readonly workers = new Map<number, SupervisedWorker>();
  /** `info` and `capabilities` come from the first worker that became ready. */
  info: EnvInfo | undefined;
  capabilities: Capabilities = new Set();
  readonly #startWorker: StartWorker;
  readonly #env: EnvToLoad;
  readonly #settings: PoolSettings;
  readonly #emitter: PoolEmitter;
  readonly #events: SupervisorEvents;
  readonly #heartbeatMs: number;
  readonly #timer: NodeJS.Timeout;
  /** A start that takes longer than this is slow. It is known once the first worker is ready. */
  #slowStartMs: number | undefined;

  constructor(
    startWorker: StartWorker,
    env: EnvToLoad,
    settings: PoolSettings,
    emitter: PoolEmitter,
    events: SupervisorEvents,
  ) {
    this.#startWorker = startWorker;
    this.#env = env;
    this.#settings = settings;
    this.#emitter = emitter;
    this.#events = events;
    this.#heartbeatMs = Math.min(250, Math.max(10, settings.stallTimeoutMs / 10));
    // Time is counted in ticks. A blocked caller or a sleeping machine misses ticks, and so blames no worker.
    this.#timer = setInterval(() => this.#tick(), this.#heartbeatMs);
  }

  /** Sets whether the pool keeps the caller's process alive. The timer is its only handle that can. */
  keepAlive(wanted: boolean): void {
    if (wanted) this.#timer.ref();
    else this.#timer.unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  start(id: number): void {
    const { limits, buildDataset, maxWorkerMemoryMb } = this.#settings;
    const config: WorkerConfig = {
      ...this.#env,
      worker_id: `worker-${id}`,
      limits,
      eager: buildDataset === "eager",
      beat_ms: this.#heartbeatMs,
      stall_ms: this.#settings.stallTimeoutMs,
      max_memory_bytes: maxWorkerMemoryMb === undefined ? null : maxWorkerMemoryMb * 2 ** 20,
    };
    const startedAt = performance.now();
    const calls = new PeerCalls((frame) => worker.send(frame));
    const worker = new PoolWorker(this.#startWorker, config, this.#settings, {
      ready: (info, capabilities) => this.#onReady(id, worker, info, capabilities, performance.now() - startedAt),
      frame: (frame) => {
        if (isToCaller(frame)) {
          calls.receive(frame);
        } else if (frame.op === "beat") {
          supervised.lastHeartbeat = frame.body;
          const limit = config.max_memory_bytes;
          if (limit !== null && frame.body.memory_bytes > limit) this.#events.oversized(id);
        } else {
          this.#events.answer(id, frame);
        }
      },
      output: (text) => this.#emitter.output({ workerId: config.worker_id, text }),
      ended: (ending) => {
        this.workers.delete(id);
        calls.cancelAll();
        if (ending.error) this.#redact(ending.error, calls);
        this.#events.ended(id, config.worker_id, ending);
      },
    });
    const supervised: SupervisedWorker = { worker, calls };
    this.workers.set(id, supervised);
  }

  /** A worker's last output ends up in results. It may hold any key that the worker could see, variables included. */
  #redact(error: RollpoolError, calls: PeerCalls): void {
    // The longest keys are replaced first. Otherwise a key that is part of another would leave the rest of it showing.
    const secrets = [...secretsIn(this.#env.args), ...calls.secrets, ...secretVariables()].sort(
      (a, b) => b.length - a.length,
    );
    redactError(error, secrets);
  }

  #onReady(id: number, worker: PoolWorker, info: EnvInfo, capabilities: Capabilities, startupMs: number): void {
    if (this.info && !isSameCode(this.info, info)) {
      const files = describeFiles(changedFiles(this.info, info));
      const message = words`Since the pool started, ${files} changed. Undo that and rescore the finished run, or resume with ${option("acceptChanges")}, which records the change.`;
      worker.refuse(new RollpoolError("ENV_LOAD_FAILED", message));
      return;
    }
    if (!this.info) {
      this.info = info;
      this.capabilities = capabilities;
      this.#slowStartMs = 1000 + 3 * startupMs;
    }
    this.#emitter.emit("workerReady", { workerId: worker.name, pid: worker.pid ?? null, startupMs });
    this.#events.ready(id);
  }

  #tick(): void {
    for (const [id, { worker }] of [...this.workers]) {
      worker.tick(this.#heartbeatMs);
      if (this.#slowStartMs !== undefined && worker.hasBeenStartingFor(this.#slowStartMs)) this.#events.slow(id);
    }
  }
}
