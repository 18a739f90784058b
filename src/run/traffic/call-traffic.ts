import { option, withMessage, words } from "../../core/wording.js";
import type { Backend } from "../../records/backend.js";
import type { Admission, AdmissionRequest, CallSettings, ModelRoute, UserNotice } from "../../records/call.js";
import { POLICY } from "../../records/summary.js";
import { ModelQueue, type Slowdown } from "./model-queue.js";
import { describeSlowdown, seconds } from "./wording.js";

/** What all the calls of one environment know of one model at one server. */
interface SharedModel {
  queue: ModelQueue;
  lastAnswerAt: number;
}

/** One call's view of one of its models. */
interface WatchedModel {
  name: string;
  shared: SharedModel;
  hasAnswered: boolean;
  /** The reason that the user was last told of. */
  told: Slowdown["reason"] | undefined;
  lastOverdueAt: number;
  unwatch(): void;
}

interface TrafficOptions {
  settings: Pick<CallSettings, "policy" | "models" | "outage_timeout_ms" | "request_timeout_ms">;
  /** Whether answers to earlier calls show that a server is real. A run starts afresh, so that a wrong URL fails at once. */
  trustsEarlierAnswers: boolean;
  onNotice(notice: UserNotice): void;
}

const REMEMBERED_MODELS = 256;
/** Calls become overdue in crowds, and one notice is enough for this long. */
const OVERDUE_NOTICE_MS = 60_000;

const modelsByBackend = new WeakMap<Backend, Map<string, SharedModel>>();

/** The caller's side of slowing down: it admits a call's model calls, each model by itself, and tells the user why they wait. */
export class CallTraffic {
  readonly #backend: Backend;
  readonly #options: TrafficOptions;
  readonly #models = new Map<string, WatchedModel>();

  constructor(backend: Backend, options: TrafficOptions) {
    this.#backend = backend;
    this.#options = options;
  }

  /** Why model calls are being held back, in words. Undefined while none is. */
  get slowed(): string | undefined {
    const reasons = [...this.#models.values()].flatMap((model) => {
      const { slowdown } = model.shared.queue;
      return slowdown && model.told ? describeSlowdown(model.name, slowdown) : [];
    });
    return reasons.length > 0 ? reasons.join("; ") : undefined;
  }

  requestAdmission({ role, isUnderWay }: AdmissionRequest): Admission {
    const model = this.#modelOf(role);
    return model.shared.queue.request(isUnderWay, ({ isSlowed, isServing, msSinceAnswer }) => ({
      is_slowed: isSlowed,
      is_known_up: isServing || this.#hasAnswered(model),
      ms_since_answer: msSinceAnswer,
    }));
  }

  answered(role: string): void {
    const model = this.#modelOf(role);
    model.hasAnswered = true;
    model.shared.lastAnswerAt = performance.now();
  }

  overdue(role: string, silentMs: number): void {
    const model = this.#modelOf(role);
    const now = performance.now();
    if (now - model.lastOverdueAt < OVERDUE_NOTICE_MS) return;
    model.lastOverdueAt = now;
    const limit = seconds(this.#options.settings.request_timeout_ms ?? 0);
    const message = words`A call to "${model.name}" is overdue: it has had no reply for ${seconds(silentMs)}. It is tried again after ${limit} (${option("requestTimeoutMs")}).`;
    this.#options.onNotice(withMessage({ code: "MODEL_OVERDUE" }, message));
  }

  close(): void {
    for (const { shared, unwatch } of this.#models.values()) {
      unwatch();
      // The next call finds the server's limits anew, since they may have changed by then.
      if (!shared.queue.isWatched) shared.queue = new ModelQueue();
    }
  }

  #hasAnswered({ hasAnswered, shared }: WatchedModel): boolean {
    const { trustsEarlierAnswers, settings } = this.#options;
    const isRecent = performance.now() - shared.lastAnswerAt < (settings.outage_timeout_ms ?? 0);
    return hasAnswered || (trustsEarlierAnswers && isRecent);
  }

  #modelOf(role: string): WatchedModel {
    const known = this.#models.get(role);
    if (known) return known;
    const { policy, models } = this.#options.settings;
    const route = role === POLICY ? policy : models[role];
    const named = typeof route === "object" && route !== null ? route : { model: role, base_url: null };
    const shared = sharedModelOf(this.#backend, named);
    const model: WatchedModel = {
      name: named.model,
      shared,
      hasAnswered: false,
      told: undefined,
      lastOverdueAt: Number.NEGATIVE_INFINITY,
      unwatch: shared.queue.watch(() => this.#tellOfChange(model)),
    };
    this.#models.set(role, model);
    return model;
  }

  #tellOfChange(model: WatchedModel): void {
    const reason = model.shared.queue.slowdown?.reason;
    // A server that has never answered is not waited for, and its error follows within seconds.
    if (reason === model.told || (reason === "outage" && !this.#hasAnswered(model))) return;
    const wasOut = model.told === "outage";
    model.told = reason;
    const { onNotice, settings } = this.#options;
    if (reason === "outage") {
      const limit = seconds(settings.outage_timeout_ms ?? 0);
      const message = words`The model "${model.name}" is not answering. Waiting for it, for up to ${limit} (${option("outageTimeoutMs")}).`;
      if (settings.outage_timeout_ms !== null) onNotice(withMessage({ code: "MODEL_UNAVAILABLE" }, message));
    } else if (reason === "rate_limit") {
      const message = `The model "${model.name}" is turning calls away (a rate limit, or overload). Waiting, and slowing down to what it takes.`;
      onNotice({ code: "RATE_LIMITED", message });
    } else if (wasOut) {
      onNotice({ code: "MODEL_RECOVERED", message: `The model "${model.name}" is answering again.` });
    }
  }
}

function sharedModelOf(backend: Backend, { base_url, model }: Pick<ModelRoute, "base_url" | "model">): SharedModel {
  const models = modelsByBackend.get(backend) ?? new Map<string, SharedModel>();
  modelsByBackend.set(backend, models);
  const key = JSON.stringify([base_url, model]);
  const shared = models.get(key) ?? { queue: new ModelQueue(), lastAnswerAt: Number.NEGATIVE_INFINITY };
  if (models.size >= REMEMBERED_MODELS) models.clear();
  models.set(key, shared);
  return shared;
}
