import { failedBecause } from "../core/errors.js";
import { isThenable } from "../records/context.js";
import type { CallScope } from "./call-scope.js";
import type { Progress } from "./options.js";

/** Calls a user's `onProgress`. If that throws or rejects, the call is stopped. */
export function reportProgress(
  scope: CallScope,
  onProgress: (progress: Progress) => unknown,
  progress: Progress,
): void {
  const stop = (thrown: unknown): void => scope.stop(failedBecause("CANCELLED", "onProgress threw", thrown));
  try {
    const returned = onProgress(progress);
    if (isThenable(returned)) returned.then(undefined, stop);
  } catch (thrown) {
    stop(thrown);
  }
}
