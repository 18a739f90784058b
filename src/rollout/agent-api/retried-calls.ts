import { randomUUID } from "node:crypto";
import type { ChatCompletion } from "../../records/context.js";
import { digest } from "../../records/identity.js";
import type { ChatRequest } from "./dialects/dialect.js";
import type { ApiFailure } from "./failure.js";

/** A retry comes soon after its first try, so only this many answers are kept once they have been handed over. */
const KEPT_ANSWERS = 32;

export type Outcome = { reply: ChatCompletion } | { failure: ApiFailure };

/** One model call, for which an agent may send several requests. */
interface Call {
  readonly id: string;
  readonly requestHash: string;
  readonly idempotencyKey: string | null;
  readonly outcome: Promise<Outcome>;
  /** How many requests are waiting for the outcome. */
  waiting: number;
  wasAnswered: boolean;
  /** Undefined while the call runs. */
  settled?: Outcome;
}

/** One request's share in a call. Only the first use of `leave` counts. */
export interface Attempt {
  id: string;
  outcome: Promise<Outcome>;
  leave(wasAnswered: boolean): void;
}

/** Tells an agent's retries from its new requests, so that a retry gets the first try's answer and is no turn. */
export class RetriedCalls {
  #calls: Call[] = [];

  /** `start` makes the model call, unless this request repeats one. Its promise must not reject. */
  join(request: ChatRequest, headers: Headers, start: () => Promise<Outcome>): Attempt {
    const requestHash = digest(JSON.stringify(request));
    const idempotencyKey = headers.get("idempotency-key");
    const call =
      this.#findRepeated(requestHash, headers) ?? this.#add({ requestHash, idempotencyKey, outcome: start() });
    call.waiting++;
    let hasLeft = false;
    const leave = (wasAnswered: boolean): void => {
      if (hasLeft) return;
      hasLeft = true;
      call.waiting--;
      call.wasAnswered ||= wasAnswered;
    };
    return { id: call.id, outcome: call.outcome, leave };
  }

  #findRepeated(requestHash: string, headers: Headers): Call | undefined {
    const equal = this.#calls.filter((call) => call.requestHash === requestHash);
    const key = headers.get("idempotency-key");
    const sameKey = key ? equal.findLast((call) => call.idempotencyKey === key) : undefined;
    // Most agents mark their retries in no way. Whoever asks again for what nobody has received is given that.
    const abandoned = equal.find((call) => call.waiting === 0 && !call.wasAnswered);
    const isMarked = !key && Number(headers.get("x-stainless-retry-count")) > 0;
    // Any other equal request wants another sample.
    return sameKey ?? abandoned ?? (isMarked ? equal.at(-1) : undefined);
  }

  #add(parts: Pick<Call, "requestHash" | "idempotencyKey" | "outcome">): Call {
    const call: Call = { ...parts, id: randomUUID().replaceAll("-", ""), waiting: 0, wasAnswered: false };
    void call.outcome.then((outcome) => {
      call.settled = outcome;
    });
    const spent = new Set(this.#calls.filter(isSpent).slice(0, -KEPT_ANSWERS));
    this.#calls = [...this.#calls.filter((earlier) => !spent.has(earlier)), call];
    return call;
  }
}

/** A reply that was paid for and that nobody has received is kept until the rollout ends. Each of those took a turn. */
function isSpent({ wasAnswered, settled }: Call): boolean {
  return wasAnswered || (settled !== undefined && "failure" in settled);
}
