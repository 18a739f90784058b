import { failedBecause } from "../core/errors.js";
import { isThenable } from "../records/context.js";

/** Calls a user's listener, such as `onProgress`. If that throws or rejects, the call is stopped. */
export function callListener<E>(
  call: { stop(reason: unknown): void },
  name: string,
  listener: (event: E) => unknown,
  event: E,
): void {
  const stop = (thrown: unknown): void => call.stop(failedBecause("CANCELLED", `${name} threw`, thrown));
  try {
    const returned = listener(event);
    if (isThenable(returned)) returned.then(undefined, stop);
  } catch (thrown) {
    stop(thrown);
  }
}
