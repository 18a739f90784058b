import { RollpoolError } from "../../core/errors.js";
import { isSecretName, redactError, secretsIn } from "../../core/redact.js";
import type { EnvInfo } from "../../records/backend.js";
import type { Capabilities } from "../../records/capabilities.js";
import type { WorkerConfig } from "../protocol/messages.js";
import { isToCaller } from "../protocol/messages.js";
import { PeerCalls } from "../protocol/peer-calls.js";
import type { PoolEmitter } from "./events.js";
import type { StartLink } from "./link.js";
import type { PoolSettings } from "./options.js";
import { type Ending, PoolWorker, type WorkFrame } from "./worker.js";

export type EnvToLoad = Pick<WorkerConfig, "env" | "args">;

export interface Staffer {
  worker: PoolWorker;
  calls: PeerCalls;
  beat?: Extract<WorkFrame, { op: "beat" }>["body"];
}

interface SupervisorEvents {
  ready(id: number): void;
  /** It has been starting for much longer than the first worker took. */
  slow(id: number): void;
  oversized(id: number): void;
  answer(id: number, frame: Extract<WorkFrame, { op: "result" | "error" | "stepped" }>): void;
  ended(id: number, name: string, ending: Ending): void;
}

/** Owns the pool's workers: starts them, keeps their clocks, and routes what they send. */
export class Supervisor {
  readonly staff = new Map<number, Staffer>();
  /** From the first worker that was ready. */
  info: EnvInfo | undefined;
  capabilities: Capabilities = new Set();
  readonly #startLink: StartLink;
  readonly #env: EnvToLoad;
  readonly #settings: PoolSettings;
  readonly #emitter: PoolEmitter;
  readonly #events: SupervisorEvents;
  readonly #beatMs: number;
  readonly #timer: NodeJS.Timeout;
  #firstStartupMs = Number.POSITIVE_INFINITY;

  constructor(
    startLink: StartLink,
    env: EnvToLoad,
    settings: PoolSettings,
    emitter: PoolEmitter,
    events: SupervisorEvents,
  ) {
    this.#startLink = startLink;
    this.#env = env;
    this.#settings = settings;
    this.#emitter = emitter;
    this.#events = events;
    this.#beatMs = Math.min(250, Math.max(10, settings.stallTimeoutMs / 10));
    // Time is counted in ticks. A blocked caller or a sleeping machine misses ticks, and so blames no worker.
    this.#timer = setInterval(() => this.#tick(), this.#beatMs);
  }

  /** This timer is the only handle of the pool that keeps the caller alive. */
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
      beat_ms: this.#beatMs,
      max_memory_bytes: maxWorkerMemoryMb === undefined ? null : maxWorkerMemoryMb * 2 ** 20,
    };
    const startedAt = performance.now();
    const calls = new PeerCalls((frame) => worker.send(frame));
    const worker = new PoolWorker(this.#startLink, config, this.#settings, {
      ready: (info, capabilities) => {
        if (!this.info) this.capabilities = capabilities;
        this.#ready(id, worker, info, performance.now() - startedAt);
      },
      frame: (frame) => {
        if (isToCaller(frame)) calls.receive(frame);
        else if (frame.op !== "beat") this.#events.answer(id, frame);
        else {
          staffer.beat = frame.body;
          if (config.max_memory_bytes && frame.body.memory_bytes > config.max_memory_bytes) this.#events.oversized(id);
        }
      },
      output: (text) => this.#emitter.output({ workerId: config.worker_id, text }),
      ended: (ending) => {
        this.staff.delete(id);
        calls.cancelAll();
        if (ending.error) this.#redact(ending.error, calls);
        this.#events.ended(id, config.worker_id, ending);
      },
    });
    const staffer: Staffer = { worker, calls };
    this.staff.set(id, staffer);
  }

  /** A worker's last output ends up in results. It may hold any key that the worker could see, variables included. */
  #redact(error: RollpoolError, calls: PeerCalls): void {
    const variables = Object.entries(process.env).flatMap(([name, value]) =>
      value && isSecretName(name) ? value : [],
    );
    // Longest first, or a key that is part of another would leave the rest of that one showing.
    const secrets = [...secretsIn(this.#env.args), ...calls.secrets, ...variables].sort((a, b) => b.length - a.length);
    redactError(error, secrets);
  }

  #ready(id: number, worker: PoolWorker, info: EnvInfo, startupMs: number): void {
    if (this.info && this.info.env_hash !== info.env_hash) {
      const message = `The file of the environment "${info.env_id}" has changed since the pool loaded it.`;
      worker.refuse(new RollpoolError("ENV_LOAD_FAILED", message));
      return;
    }
    if (!this.info) this.#firstStartupMs = startupMs;
    this.info ??= info;
    this.#emitter.emit("workerReady", { workerId: worker.name, pid: worker.link.pid ?? null, startupMs });
    this.#events.ready(id);
  }

  #tick(): void {
    for (const [id, { worker }] of [...this.staff]) {
      worker.tick(this.#beatMs);
      if ((worker.startingForMs ?? 0) > 1000 + 3 * this.#firstStartupMs) this.#events.slow(id);
    }
  }
}
