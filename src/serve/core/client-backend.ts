import { cancelled, closed, RollpoolError } from "../../core/errors.js";
import type { Limits } from "../../core/limits.js";
import { option, words } from "../../core/wording.js";
import type { Backend, EnvInfo } from "../../records/backend.js";
import type { Call, UserNotice } from "../../records/call.js";
import { type Capabilities, NETWORK_CAPABILITIES } from "../../records/capabilities.js";
import type { GroupRequest } from "../../records/group-request.js";
import type { DescribeRequest, Description, OnDescribeProgress } from "../../records/selection.js";
import { SlotLedger } from "../../run/slot-ledger.js";
import { ClientQueue, type FairQueue, type QueuedRequest } from "./fair-queue.js";
import { withHostSlots } from "./host-slots.js";
import type { CheckedRequest, RequestChecker } from "./request-checker.js";

/** What all the clients of a host or a node have in common. */
interface SharedParts {
  pool: Backend;
  checker: RequestChecker;
  queue: FairQueue;
  maxQueued: number;
  /** The inputs that are held for one client. */
  maxHeldBytes: number;
}

interface OpenCall {
  /** The client's call under an id that no other client of the pool has. */
  poolCall: Call;
  requestIds: Set<string>;
  ledger: SlotLedger;
}

let clientCount = 0;

/**
 * One client's view of a shared pool. Its requests are checked and wait their turn. Their ids are given a prefix, so
 * that one client cannot name another's requests.
 */
export class ClientBackend implements Backend {
  readonly info: EnvInfo;
  readonly limits: Limits;
  readonly capabilities: Capabilities = new Set(NETWORK_CAPABILITIES);
  readonly #shared: SharedParts;
  readonly #prefix: string;
  readonly #ownQueue = new ClientQueue();
  /** How to cancel each request. */
  readonly #requests = new Map<string, () => void>();
  readonly #calls = new Map<Call, OpenCall>();
  #callCount = 0;
  #heldBytes = 0;
  #closed = false;

  constructor(shared: SharedParts) {
    clientCount++;
    this.#prefix = `client-${clientCount}.`;
    this.#shared = shared;
    this.info = shared.pool.info;
    this.limits = shared.pool.limits;
  }

  /** A client that is not reading its results is paused, so that results do not pile up for it. */
  setPaused(paused: boolean): void {
    this.#ownQueue.paused = paused;
    if (!paused) this.#shared.queue.startWaiting();
  }

  emitNotice(notice: UserNotice): void {
    this.#shared.pool.emitNotice?.(notice);
  }

  async describe(requestId: string, request: DescribeRequest, onProgress?: OnDescribeProgress): Promise<Description> {
    return this.#submit(requestId, this.#shared.checker.describe(request, onProgress));
  }

  getRows(requestId: string, call: Call, offset: number): Promise<string> {
    return this.#submitInCall(call, requestId, ({ poolCall }) => this.#shared.checker.getRows(poolCall, offset));
  }

  runGroup(requestId: string, call: Call, request: GroupRequest, attempt = 1): Promise<Buffer> {
    return this.#submitInCall(call, requestId, ({ poolCall, ledger }) =>
      this.#shared.checker.runGroup(poolCall, request, attempt, ledger),
    );
  }

  async #submitInCall<T>(call: Call, requestId: string, check: (open: OpenCall) => CheckedRequest<T>): Promise<T> {
    if (this.#closed) throw closed();
    const open = this.#calls.get(call) ?? this.#open(call);
    const { requestIds } = open;
    requestIds.add(requestId);
    try {
      return await this.#submit(requestId, check(open));
    } finally {
      requestIds.delete(requestId);
    }
  }

  #open(call: Call): OpenCall {
    this.#callCount++;
    const ledger = new SlotLedger();
    ledger.onFreed = () => this.#shared.queue.startWaiting();
    const poolCall = { ...call, id: `${this.#prefix}${this.#callCount}`, caller: withHostSlots(call.caller, ledger) };
    const open: OpenCall = { poolCall, requestIds: new Set(), ledger };
    this.#calls.set(call, open);
    return open;
  }

  #submit<T>(requestId: string, request: CheckedRequest<T>): Promise<T> {
    const { pool, queue } = this.#shared;
    const poolRequestId = this.#prefix + requestId;
    return new Promise<T>((resolve, reject) => {
      // If there is no room for the request, nothing else handles a confirmation that fails.
      request.confirmation?.catch(() => {});
      this.#checkRoom(requestId, request.bytes);
      let state: "confirming" | "waiting" | "running" | "done" = "confirming";

      const finish = (): void => {
        const isInQueue = state !== "confirming";
        state = "done";
        this.#requests.delete(requestId);
        this.#heldBytes -= request.bytes;
        if (isInQueue) queue.remove(this.#ownQueue, queued);
      };
      const succeed = (answer: T): void => {
        resolve(answer);
        finish();
      };
      const fail = (error: unknown): void => {
        if (state === "done") return;
        finish();
        reject(error);
      };
      const start = (): void => {
        state = "running";
        request.start(poolRequestId, queue.slotsOf(this.#ownQueue, queued)).then(succeed, fail);
      };
      const queued: QueuedRequest = { rollouts: request.rollouts, start };
      const enqueue = (): void => {
        if (state === "done") return;
        state = "waiting";
        queue.add(this.#ownQueue, queued);
      };
      const cancel = (): void => {
        if (state === "running") pool.cancel(poolRequestId);
        else fail(cancelled());
      };

      this.#heldBytes += request.bytes;
      this.#requests.set(requestId, cancel);
      if (request.confirmation) request.confirmation.then(enqueue, fail);
      else enqueue();
    });
  }

  #checkRoom(requestId: string, bytes: number): void {
    const { maxQueued, maxHeldBytes } = this.#shared;
    if (this.#closed) throw closed();
    if (this.#requests.has(requestId)) throw new RollpoolError("PROTOCOL_ERROR", "That request_id is in use.");
    // A request that waits for its selection to be confirmed is not in the queue yet, but it counts as waiting.
    const waiting = Math.max(this.#ownQueue.waiting.size, this.#requests.size - this.#ownQueue.running);
    if (waiting >= maxQueued) {
      throw new RollpoolError(
        "LIMIT_EXCEEDED",
        words`${maxQueued} requests are already waiting (the host's maxQueued). Lower ${option("maxConcurrent")}.`,
      );
    }
    if (this.#heldBytes > 0 && this.#heldBytes + bytes > maxHeldBytes) {
      throw new RollpoolError(
        "LIMIT_EXCEEDED",
        words`The inputs in flight are more than the host holds for a client. Lower ${option("maxConcurrent")}.`,
      );
    }
  }

  cancel(requestId: string): void {
    this.#requests.get(requestId)?.();
  }

  release(call: Call): void {
    const open = this.#calls.get(call);
    if (!open) return;
    this.#calls.delete(call);
    // A request that still waits would open the call on a worker again, and nothing would ever release it there.
    for (const requestId of [...open.requestIds]) this.cancel(requestId);
    this.#shared.pool.release(open.poolCall);
  }

  /** Cancels the client's work, and leaves the pool running. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#ownQueue.paused = true;
    for (const cancel of [...this.#requests.values()]) cancel();
    for (const call of [...this.#calls.keys()]) this.release(call);
  }
}
