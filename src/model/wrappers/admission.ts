// A worker's side of slowing down. While a server refuses nothing, calls go straight to it and cost no message. From
// its first refusal, each call waits to be admitted by the caller, which sees all workers (see run/traffic/).
import { cancelled } from "../../core/errors.js";
import type { Admission, AdmissionEnd, Caller } from "../../records/call.js";
import type { CallContext, Wrapper } from "../model-call.js";
import type { Outcome } from "../outcome.js";
import { isServerWide } from "../retry-policy.js";

interface CallInFlight {
  caller: Caller;
  role: string;
  admission: Admission | undefined;
}

/** A worker's calls to one model at one server, whichever call of the environment they belong to. */
export class ServerCalls {
  isSlowed = false;
  readonly inFlight = new Set<CallInFlight>();

  /** The caller learns of the calls that are already under way, since those are what the server takes. */
  slowDown(): void {
    if (this.isSlowed) return;
    this.isSlowed = true;
    for (const call of this.inFlight)
      call.admission ??= call.caller.requestAdmission({ role: call.role, isUnderWay: true });
  }
}

export function withAdmission(role: string, caller: Caller, calls: ServerCalls): Wrapper {
  let hasReportedAnswer = false;

  /** Resolves to what the caller knows of the server, which a failure then carries to the retry policy. */
  const waitForAdmission = async (admission: Admission, { abort, owner }: CallContext) => {
    const askedAt = performance.now();
    const grant = await owner.excuse(abort.race(admission.granted));
    if (!grant) throw cancelled();
    calls.isSlowed = grant.is_slowed;
    return {
      isKnownUp: grant.is_known_up,
      msSinceAnswer: grant.ms_since_answer,
      waitedMs: performance.now() - askedAt,
    };
  };

  return (next) => async (request, context) => {
    // A probe that queued behind every paused call would take minutes to tell an outage from a bad request.
    if (context.isProbe) return next(request, context);
    // A retry always asks, because only the caller knows whether any worker has had an answer.
    const mustAsk = calls.isSlowed || context.retry !== undefined;
    const admission = mustAsk ? caller.requestAdmission({ role, isUnderWay: false }) : undefined;
    const call: CallInFlight = { caller, role, admission };
    let end: AdmissionEnd = { kind: "other" };
    calls.inFlight.add(call);
    try {
      const status = admission && (await waitForAdmission(admission, context));
      const outcome = await next(request, context);
      end = endOf(outcome, context);
      if (end.kind === "busy" || end.kind === "away") {
        calls.slowDown();
        call.admission ??= caller.requestAdmission({ role, isUnderWay: true });
      }
      if (outcome.kind !== "reply") return { ...outcome, admission: status };
      if (!hasReportedAnswer) caller.notify({ kind: "answered", role });
      hasReportedAnswer = true;
      return outcome;
    } finally {
      calls.inFlight.delete(call);
      call.admission?.end(end);
    }
  };
}

const ANSWERED: AdmissionEnd = { kind: "answered" };

function endOf(outcome: Outcome, { retry }: CallContext): AdmissionEnd {
  if (outcome.kind === "reply") return ANSWERED;
  if (outcome.overloaded) return { kind: "busy", retry_after_ms: outcome.retryAfterMs ?? null };
  const isAway = isServerWide(outcome) || (retry?.isOutage === true && outcome.kind === "transient");
  return { kind: isAway ? "away" : "other" };
}
