import { randomUUID } from "node:crypto";
import { Abort } from "../core/abort.js";
import { cancelled, RollpoolError, wrapError } from "../core/errors.js";
import type { Backend } from "../records/backend.js";
import type { Call, Caller, CallSettings, Notice, UserNotice } from "../records/call.js";
import type { DatasetRow } from "../records/input.js";
import { readSamplingArgs } from "../records/sampling.js";
import type { ReplyUpdate } from "../records/saved-replies.js";
import type { Selection } from "../records/selection.js";
import { AnnouncedVersion } from "./announced-version.js";
import { cacheSettings } from "./cache.js";
import { Concurrency } from "./concurrency.js";
import { callListener } from "./listeners.js";
import type { CheckedCall, InflightOptions } from "./options.js";
import { Preparation } from "./preparation.js";
import { type Needs, routeModels } from "./routes.js";
import { SlotLedger } from "./slot-ledger.js";
import { StrayTally } from "./stray-tally.js";
import { CallTraffic } from "./traffic/call-traffic.js";
import { pacerOf } from "./traffic/pacer.js";
import { patienceOf } from "./traffic/patience.js";

/** How long a stopped call waits for its requests to clean up. A stalled worker must not hold it for longer. */
const WIND_DOWN_MS = 1000;

/** One listener for each signal, however many calls share it: Node warns from the eleventh on. */
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const all = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    signal.addEventListener("abort", () => {
      for (const one of [...all]) one();
    });
  }
  listeners.set(signal, all);
  all.add(listener);
  return () => all.delete(listener);
}

/** Groups that give slots back make room for more groups. Each keeps enough that they stay within the back end's limit. */
function keptSlots({ max }: Concurrency, { limits }: Backend): number {
  return max === Number.MAX_SAFE_INTEGER ? 1 : Math.ceil(max / limits.maxPendingGroups);
}

const MAX_REMEMBERED_NOTICES = 10_000;

/** The settings that follow from a call's options alone. */
type OptionSettings = Omit<CallSettings, keyof RunSettings>;

/** The settings that are known only once the rows have been selected, and a run that is resumed has been found. */
type RunSettings = Pick<CallSettings, "run_id" | "selection" | "repeats_rows">;

export interface ScopeOptions extends CheckedCall, InflightOptions {
  deadlineMs?: number;
  /** Keeps `requestsPerMinute` to this call, where it would be shared with others that give the same rate. */
  hasOwnRate?: boolean;
}

/** Takes the replies that a call's groups save. */
interface ReplyKeeper {
  add(group: number, update: ReplyUpdate): void;
}

/** One call's life: its settings, the requests that it has in flight, and the first reason to stop. */
export class CallScope {
  readonly id = randomUUID().replaceAll("-", "").slice(-15);
  readonly backend: Backend;
  readonly settings: OptionSettings;
  readonly concurrency: Concurrency;
  readonly ledger: SlotLedger;
  readonly abort = new Abort();
  readonly startedAt = performance.now();
  readonly strays = new StrayTally((notice) => this.emitNotice(notice));
  /** A feed sets this, and the workers that run its groups follow it. */
  readonly policyVersion = new AnnouncedVersion();
  readonly traffic: CallTraffic;
  /** Tells whoever listens to this call, or else to its back end. */
  readonly emitNotice: (notice: UserNotice) => void;
  readonly preparation: Preparation;
  readonly #caller: Caller;
  readonly #inFlight = new Set<string>();
  /** Each of these removes a listener or a timer when the call ends. */
  readonly #cleanups: (() => void)[] = [];
  readonly #told = new Set<string>();
  #call: Call | undefined;
  #replyKeeper: ReplyKeeper | undefined;
  #requestCount = 0;
  #onIdle: (() => void) | undefined;

  constructor(backend: Backend, options: ScopeOptions, needs: Needs) {
    const { relay, ...routes } = routeModels(backend, options, needs);
    const { requestsPerMinute, hasOwnRate } = options;
    const pacer = requestsPerMinute === undefined ? undefined : pacerOf(hasOwnRate ? this : backend, requestsPerMinute);
    this.backend = backend;
    this.concurrency = new Concurrency(options);
    this.ledger = new SlotLedger(keptSlots(this.concurrency, backend));
    this.settings = {
      ...routes,
      paced: pacer !== undefined,
      adaptive: this.concurrency.adapts,
      ...patienceOf(options, this.concurrency, backend.capabilities),
      sampling_overrides: readSamplingArgs(options.samplingArgs),
      timeout_ms: options.timeoutMs,
      max_total_tokens: options.maxTotalTokens ?? null,
      return_tokens: options.returnTokens,
      env_seed: options.envSeed,
      state_columns: options.stateColumns,
      cache: options.cache ? cacheSettings(options, routes) : undefined,
    };
    const { onNotice } = options;
    this.emitNotice = (notice) =>
      onNotice ? callListener(this, "onNotice", onNotice, notice) : backend.emitNotice?.(notice);
    this.preparation = new Preparation(this.emitNotice);
    this.traffic = new CallTraffic(backend, {
      settings: this.settings,
      // Only runs and feeds have a group size. Any other call is one step of a harness's own run.
      trustsEarlierAnswers: !("rolloutsPerExample" in options),
      onNotice: this.emitNotice,
    });
    this.#caller = {
      callModel: ({ role, request }, signal) => relay(role, request, signal),
      waitForPermit: async (signal) => {
        await pacer?.wait(signal);
        return true;
      },
      waitForSlots: (request) => this.ledger.request(request),
      waitForVersion: (known, signal) => this.policyVersion.after(known, signal),
      requestAdmission: (request) => this.traffic.requestAdmission(request),
      notify: (notice) => this.#receive(notice),
    };
    this.abort.on(() => {
      for (const requestId of [...this.#inFlight]) backend.cancel(requestId);
    });
    if (options.signal) this.#stopOnAbort(options.signal);
    if (options.deadlineMs !== undefined) this.#stopAfter(options.deadlineMs);
  }

  #receive(notice: Notice): void {
    if (notice.kind === "overload") this.concurrency.overloaded();
    else if (notice.kind === "slots") this.ledger.reduce(notice.groups);
    else if (notice.kind === "stray") this.strays.add(notice.stray);
    else if (notice.kind === "answered") this.traffic.answered(notice.role);
    else if (notice.kind === "replies") this.#replyKeeper?.add(notice.group, notice.update);
    else if (notice.kind === "overdue") this.traffic.overdue(notice.role, notice.silent_ms);
    else if (notice.kind === "environment") this.tellOnce(notice);
  }

  /** Emits a notice, unless this call has emitted the same message before. */
  tellOnce({ code, message }: UserNotice): void {
    if (this.#told.has(message)) return;
    if (this.#told.size >= MAX_REMEMBERED_NOTICES) this.#told.clear();
    this.#told.add(message);
    this.emitNotice({ code, message });
  }

  #stopOnAbort(signal: AbortSignal): void {
    const stop = (): void => this.stop(cancelled(signal.reason));
    if (signal.aborted) stop();
    else this.#cleanups.push(onAbort(signal, stop));
  }

  #stopAfter(deadlineMs: number): void {
    const passed = new RollpoolError("DEADLINE_EXCEEDED", `The run reached its deadline of ${deadlineMs / 1000} s.`);
    const timer = setTimeout(() => this.stop(passed), deadlineMs);
    this.#cleanups.push(() => clearTimeout(timer));
  }

  /** Completes the settings, and gives the call that groups and rows are asked for under. A scope has one such call. */
  open({ run_id = this.id, selection = null, ...rest }: Partial<RunSettings> = {}, replyKeeper?: ReplyKeeper): Call {
    if (this.#call) throw new RollpoolError("INTERNAL", "A call's settings were completed twice.");
    this.#replyKeeper = replyKeeper;
    const keepsReplies = replyKeeper !== undefined && this.backend.capabilities.has("saved_replies");
    this.#call = this.#callWith(this.id, { run_id, selection, ...rest, ...(keepsReplies && { keeps_replies: true }) });
    return this.#call;
  }

  #callWith(id: string, settings: RunSettings & Pick<CallSettings, "keeps_replies">): Call {
    return {
      id,
      settings: { ...this.settings, ...settings, shares_images: true, reads_actors: true },
      caller: this.#caller,
    };
  }

  /** Visits each row of a selection, a page at a time. It uses a call of its own, so it may come before `open`. */
  async readRows(selection: Selection, visit: (row: DatasetRow, position: number) => void): Promise<void> {
    const call = this.#callWith(`${this.id}r`, { run_id: this.id, selection });
    try {
      let position = 0;
      while (position < selection.count) {
        const page = await this.ask((requestId) => this.backend.getRows(requestId, call, position));
        for (const row of JSON.parse(page)) {
          visit(row, position);
          position++;
        }
      }
    } finally {
      this.backend.release(call);
    }
  }

  /** Cancels whatever is in flight. The first reason is the one that the call rejects with. */
  stop(reason: unknown): void {
    this.abort.abort(wrapError(reason, "INTERNAL", "The call failed"));
  }

  /** Sends a request under a new `request_id`. Its failure stops the call. */
  async send<T>(request: (requestId: string) => Promise<T>): Promise<T> {
    this.abort.throwIfAborted();
    this.#requestCount++;
    const requestId = `${this.id}.${this.#requestCount}`;
    this.#inFlight.add(requestId);
    try {
      return await request(requestId);
    } catch (error) {
      this.stop(error);
      throw this.abort.reason;
    } finally {
      this.#inFlight.delete(requestId);
      if (this.#inFlight.size === 0) this.#onIdle?.();
    }
  }

  /** Like `send`, but rejects as soon as the call is stopped. */
  ask<T>(request: (requestId: string) => Promise<T>): Promise<T> {
    return this.abort.race(this.send(request));
  }

  async end(): Promise<void> {
    for (const cleanUp of this.#cleanups.splice(0)) cleanUp();
    await this.windDown();
    this.traffic.close();
    if (this.#call) this.backend.release(this.#call);
  }

  /** Gives the requests that are in flight a moment to end. Only the first caller waits. */
  async windDown(): Promise<void> {
    if (this.#inFlight.size === 0 || this.#onIdle) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      timer = setTimeout(resolve, WIND_DOWN_MS);
    });
    clearTimeout(timer);
  }
}
