import { EventEmitter } from "node:events";
import { RollpoolError } from "../../core/errors.js";
import { preview, suggest } from "../../core/validation.js";

export interface PoolEvents {
  workerReady: { workerId: string; pid: number | null; startupMs: number };
  workerExit: {
    workerId: string;
    reason: "closed" | "recycled" | "crashed" | "stalled" | "start_failed" | "build_timeout";
    /** What happened, with the worker's last output. Null when nothing went wrong. */
    message: string | null;
    /** How many requests it had not answered. They run again, unless cancelled or found to be the cause. */
    inFlight: number;
  };
  /** A group was found to take its workers down, and is recorded with this error. */
  groupFailed: { groupId: string; code: string; message: string };
  /** What the environment printed. While nobody listens, it goes to stderr. */
  output: { workerId: string; text: string };
  /** Something about a host or a cluster that a person would want to know, such as a lost connection. */
  notice: { code: string; message: string };
}

export interface WorkerStats {
  workerId: string;
  /** Null for a thread. */
  pid: number | null;
  state: "starting" | "ready" | "isolating" | "draining";
  inFlight: number;
  /** How many groups the worker has been given. */
  groups: number;
  /** This and `loopUtilization` date from the worker's last heartbeat. */
  memoryBytes: number | null;
  /** The share of time since it became ready for which its event loop was busy, from 0 to 1. */
  loopUtilization: number | null;
}

export interface PoolStats {
  workers: WorkerStats[];
  /** Requests that wait for a worker. */
  queued: number;
  inFlight: number;
  completedGroups: number;
  /** Times that a request was sent again. */
  retries: number;
  workerStarts: number;
  crashes: number;
  stalls: number;
  startFailures: number;
  recycled: number;
}

const EVENT_NAMES: (keyof PoolEvents)[] = ["workerReady", "workerExit", "groupFailed", "output", "notice"];

type Listener<E extends keyof PoolEvents> = (event: PoolEvents[E]) => void;

export class PoolEmitter {
  readonly #emitter = new EventEmitter().setMaxListeners(0);

  on<E extends keyof PoolEvents>(name: E, listener: Listener<E>): void {
    if (!EVENT_NAMES.includes(name)) {
      throw new RollpoolError(
        "INVALID_OPTIONS",
        `There is no event ${preview(name)}.${suggest(String(name), EVENT_NAMES)}`,
      );
    }
    this.#emitter.on(name, listener);
  }

  off<E extends keyof PoolEvents>(name: E, listener: Listener<E>): void {
    this.#emitter.off(name, listener);
  }

  /** Listeners run later, so one that throws or closes the pool never finds it half-way through a change. */
  emit<E extends keyof PoolEvents>(name: E, event: PoolEvents[E]): void {
    queueMicrotask(() => this.#emitter.emit(name, event));
  }

  output(event: PoolEvents["output"]): void {
    if (this.#emitter.listenerCount("output") > 0) this.emit("output", event);
    else process.stderr.write(event.text);
  }
}
