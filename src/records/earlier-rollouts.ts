// What a resumed run tells a back end of a group that it has run before, and in which some rollouts failed.
import { z } from "zod";
import { isStoredResult, type StoredResult } from "./result.js";

export const earlierRolloutSchema = z.object({
  /** Whether the caller keeps this rollout's result. It then runs only if a `scoreGroup` entry needs it. */
  is_kept: z.boolean(),
  /** Present if its episode had ended and is to be put back, so that the policy need not play it again. */
  result: z.custom<StoredResult>(isStoredResult, "must be a result").optional(),
});
export type EarlierRollout = z.infer<typeof earlierRolloutSchema>;

/** Returns how a saved episode ended, or undefined if it failed before its end and so has nothing to score. */
export function savedStopCondition({ error, stop_condition, before_scoring }: StoredResult): string | undefined {
  return error ? before_scoring?.stop_condition : stop_condition;
}
