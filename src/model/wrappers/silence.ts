import { Abort } from "../../core/abort.js";
import { RollpoolError } from "../../core/errors.js";
import type { Wrapper } from "../model-call.js";

/** A call is overdue after a third of its limit, or after this long if that is sooner. */
const MAX_OVERDUE_MS = 120_000;
/** A probe asks for one token, so it is no long generation. */
const MAX_PROBE_MS = MAX_OVERDUE_MS;
/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Ends a try that has had no bytes for `timeoutMs`, as a failure that is worth another. The limit doubles with each
 * such try, in case the request is only a very long generation.
 */
export function withSilenceLimit(timeoutMs: number, onOverdue: (silentMs: number) => void): Wrapper {
  const overdueMs = Math.min(Math.ceil(timeoutMs / 3), MAX_OVERDUE_MS);
  return (next) => async (request, context) => {
    const limitMs = context.isProbe
      ? Math.min(timeoutMs, MAX_PROBE_MS)
      : Math.min(timeoutMs * 2 ** (context.retry?.silentTries ?? 0), MAX_TIMER_MS);
    const abort = new Abort();
    let heardAt = performance.now();
    let isOverdue = false;

    const forwardAbort = (): void => context.abort.reason && abort.abort(context.abort.reason);
    const check = (): void => {
      const silentMs = performance.now() - heardAt;
      if (silentMs >= limitMs) {
        abort.abort(new RollpoolError("TIMEOUT", "The model call was silent for too long."));
        return;
      }
      if (silentMs >= overdueMs && !isOverdue) {
        isOverdue = true;
        onOverdue(overdueMs);
      }
      timer = setTimeout(checkAfterReading, Math.ceil((isOverdue ? limitMs : overdueMs) - silentMs));
    };
    // If this event loop was blocked, the reply may be waiting in its socket. An immediate lets that be read first.
    const checkAfterReading = (): void => {
      immediate = setImmediate(check);
    };
    const onBytes = (): void => {
      heardAt = performance.now();
    };
    let timer = setTimeout(checkAfterReading, overdueMs);
    let immediate: NodeJS.Immediate | undefined;
    context.abort.on(forwardAbort);
    try {
      // Only the model's API is inside this. Adding a key to a spread would make V8 build a hidden class for each call.
      return await next(request, { abort, owner: context.owner, onBytes });
    } catch (thrown) {
      if (!abort.reason || context.abort.reason) throw thrown;
      return { kind: "transient", silentMs: limitMs, detail: `it sent nothing for ${limitMs / 1000} s` };
    } finally {
      clearTimeout(timer);
      clearImmediate(immediate);
      context.abort.off(forwardAbort);
    }
  };
}
