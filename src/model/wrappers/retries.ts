import type { CallContext, Send, Wrapper } from "../model-call.js";
import type { Failure, Outcome } from "../outcome.js";
import { decideRetry, FIRST_TRY, type RetryRules } from "../retry-policy.js";
import type { ServerMemory } from "../server-memory.js";

/** The outcomes that show a server to be at work. */
const ANSWERS: ReadonlySet<Outcome["kind"]> = new Set(["reply", "rejected", "renamed", "cut_off", "filtered"]);

/** Carries out what `decideRetry` says. A failure that comes out of it has its `verdict`. */
export function withRetries(model: string, rules: RetryRules, memory: ServerMemory): Wrapper {
  return (next) => {
    const tryOnce: Send = async (request, context) => {
      const serial = memory.noteSent();
      const outcome = await next(request, context);
      if (outcome.kind === "reply") memory.noteAnswered(serial);
      else if (outcome.silentMs !== undefined) memory.silentTries++;
      return outcome;
    };

    /** Without this, a bad row that runs last or alone would look like an outage, on every resume too. */
    const answersProbe = async (context: CallContext): Promise<boolean> => {
      try {
        const ping = { model, messages: [{ role: "user", content: "ping" }], max_tokens: 1 };
        const outcome = await context.owner.excuse(tryOnce(ping, { ...context, isProbe: true }));
        if (outcome.kind === "reply") context.onProbeReply?.(outcome.reply);
        return ANSWERS.has(outcome.kind);
      } catch {
        // A caller's cache or test double may throw on a prompt that it does not know, which is no fault of the row.
        context.abort.throwIfAborted();
        return false;
      }
    };

    const keepTrying = async (first: Failure, ...[request, context]: Parameters<Send>): Promise<Outcome> => {
      const failingSince = performance.now() - (first.admission?.waitedMs ?? 0) - (first.silentMs ?? 0);
      let failure = first;
      let state = FIRST_TRY;
      let answersOthers: boolean | undefined;
      for (;;) {
        const now = performance.now();
        const failingForMs = now - failingSince;
        const callerSawAnswerMs = failure.admission?.msSinceAnswer ?? Number.POSITIVE_INFINITY;
        const silentForMs = Math.min(failingForMs, now - memory.lastAnswerAt, callerSawAnswerMs);
        const isKnownUp = failure.admission?.isKnownUp ?? true;
        const isSilenceRepeated = memory.silentTries > 1;
        const seen = { failure, answersOthers, failingForMs, silentForMs, isKnownUp, isSilenceRepeated };
        const decision = decideRetry(rules, state, seen, Math.random());
        if (decision.action === "give_up") {
          return { ...failure, verdict: { blame: decision.blame, attempts: state.waits + 1, silentForMs } };
        }
        if (decision.action === "probe") {
          answersOthers = await answersProbe(context);
          continue;
        }

        state = decision.state;
        const retryContext = { ...context, retry: state };
        const sentAtFailure = memory.sent;
        const wait = context.abort.sleep(decision.waitMs);
        await (decision.isExcused ? context.owner.excuse(wait) : wait);
        // This is asked before the last try and not after it, so that an outage that ends just then blames no request.
        answersOthers = state.isLastTry
          ? memory.hasAnsweredAfter(sentAtFailure) || (await answersProbe(retryContext))
          : undefined;
        const nextTry = tryOnce(request, retryContext);
        const outcome = await (state.isOutage && failure.silentMs !== undefined
          ? context.owner.excuse(nextTry)
          : nextTry);
        if (outcome.kind === "reply") return outcome;
        failure = outcome;
        if (memory.hasAnsweredAfter(sentAtFailure)) answersOthers = true;
      }
    };

    return async (request, context) => {
      const outcome = await tryOnce(request, context);
      return outcome.kind === "reply" ? outcome : keepTrying(outcome, request, context);
    };
  };
}
