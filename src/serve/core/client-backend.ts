import { cancelled, closed, RollpoolError } from "../../core/errors.js";
import type { Limits } from "../../core/limits.js";
import { option, words } from "../../core/wording.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import type { Call } from "../../records/call.js";
import { type Capabilities, NETWORK_CAPABILITIES } from "../../records/capabilities.js";
import type { GroupRequest } from "../../records/group-request.js";
import type { DescribeRequest, Description } from "../../records/selection.js";
import { type FairQueue, Lane, type Ticket } from "./fair-queue.js";
import type { Intake, Work } from "./request-checker.js";

interface Shared {
  pool: Backend;
  intake: Intake;
  queue: FairQueue;
  maxQueued: number;
}

const MAX_HELD_BYTES = 2 ** 28;
let shares = 0;

/** One client's part of a pool: a back end whose requests are checked, wait their turn, and cannot name another's. */
export class Share implements Backend {
  readonly info: EnvInfo;
  readonly limits: Limits;
  readonly capabilities: Capabilities = new Set(NETWORK_CAPABILITIES);
  readonly #shared: Shared;
  readonly #prefix = `client-${++shares}.`;
  readonly #lane = new Lane();
  /** How to cancel each request. */
  readonly #requests = new Map<string, () => void>();
  /** The pool's name for each call, and its requests. */
  readonly #calls = new Map<Call, { own: Call; requests: Set<string> }>();
  #callCount = 0;
  #heldBytes = 0;
  #closed = false;

  constructor(shared: Shared) {
    this.#shared = shared;
    this.info = shared.pool.info;
    this.limits = shared.pool.limits;
  }

  /** A client that is not reading its results is given no more to read. */
  setPaused(paused: boolean): void {
    this.#lane.paused = paused;
    if (!paused) this.#shared.queue.pump();
  }

  async describe(requestId: string, request: DescribeRequest): Promise<Description> {
    return this.#submit(requestId, this.#shared.intake.describe(request));
  }

  getRows(requestId: string, call: Call, offset: number): Promise<string> {
    return this.#within(call, requestId, (own) => this.#shared.intake.getRows(own, offset));
  }

  runGroup(requestId: string, call: Call, request: GroupRequest, attempt = 1): Promise<Buffer> {
    return this.#within(call, requestId, (own) => this.#shared.intake.runGroup(own, request, attempt));
  }

  async #within<T>(call: Call, requestId: string, prepare: (own: Call) => Work<T>): Promise<T> {
    if (this.#closed) throw closed();
    const open = this.#calls.get(call) ?? {
      own: { ...call, id: `${this.#prefix}${++this.#callCount}` },
      requests: new Set(),
    };
    this.#calls.set(call, open);
    open.requests.add(requestId);
    try {
      return await this.#submit(requestId, prepare(open.own));
    } finally {
      open.requests.delete(requestId);
    }
  }

  #submit<T>(requestId: string, work: Work<T>): Promise<T> {
    const { pool, queue } = this.#shared;
    return new Promise<T>((resolve, reject) => {
      work.before?.catch(() => {});
      this.#checkRoom(requestId, work.bytes);
      let state: "confirming" | "waiting" | "running" | "done" = "confirming";
      const finish = (): void => {
        const queued = state !== "confirming";
        state = "done";
        this.#requests.delete(requestId);
        this.#heldBytes -= work.bytes;
        if (queued) queue.remove(this.#lane, ticket);
      };
      const drop = (error: unknown): void => {
        if (state === "done") return;
        finish();
        reject(error);
      };
      const ticket: Ticket = {
        size: work.rollouts,
        start: () => {
          state = "running";
          work.start(this.#prefix + requestId).then((answer) => {
            resolve(answer);
            finish();
          }, drop);
        },
      };
      const enqueue = (): void => {
        if (state === "done") return;
        state = "waiting";
        queue.add(this.#lane, ticket);
      };
      this.#heldBytes += work.bytes;
      this.#requests.set(requestId, () =>
        state === "running" ? pool.cancel(this.#prefix + requestId) : drop(cancelled()),
      );
      if (work.before) work.before.then(enqueue, drop);
      else enqueue();
    });
  }

  #checkRoom(requestId: string, bytes: number): void {
    const { maxQueued } = this.#shared;
    if (this.#closed) throw closed();
    if (this.#requests.has(requestId)) throw new RollpoolError("PROTOCOL_ERROR", "That request_id is in use.");
    // Requests that wait for their selection to be confirmed are in no lane yet, and count too.
    const waiting = Math.max(this.#lane.waiting.size, this.#requests.size - this.#lane.running);
    if (waiting >= maxQueued)
      throw new RollpoolError(
        "LIMIT_EXCEEDED",
        words`${maxQueued} requests are already waiting (the host's maxQueued). Lower ${option("maxConcurrent")}.`,
      );
    if (this.#heldBytes > 0 && this.#heldBytes + bytes > Math.max(MAX_HELD_BYTES, this.limits.maxFrameBytes))
      throw new RollpoolError(
        "LIMIT_EXCEEDED",
        words`The inputs in flight are more than the host holds for a client. Lower ${option("maxConcurrent")}.`,
      );
  }

  cancel(requestId: string): void {
    this.#requests.get(requestId)?.();
  }

  release(call: Call): void {
    const open = this.#calls.get(call);
    if (!open) return;
    this.#calls.delete(call);
    // A request that still waits would open the call on a worker again, for good.
    for (const requestId of [...open.requests]) this.cancel(requestId);
    this.#shared.pool.release(open.own);
  }

  /** Cancels its work, and leaves the pool running. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#lane.paused = true;
    for (const cancel of [...this.#requests.values()]) cancel();
    for (const call of [...this.#calls.keys()]) this.release(call);
  }
}
