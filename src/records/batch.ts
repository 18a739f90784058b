import { z } from "zod";
import { figuresSchema, statisticsSchema } from "./metadata.js";

const batchFiguresSchema = figuresSchema.extend({
  /** The policy's output tokens in a rollout, over all its turns. Null if the server reported none. */
  avg_completion_tokens: z.number().nullable(),
  avg_turns: z.number().nullable(),
  /** How many versions before the batch was handed over a rollout began. */
  avg_staleness: z.number().nullable(),
  max_staleness: z.number(),
});
export type BatchFigures = z.infer<typeof batchFiguresSchema>;

const batchSummarySchema = batchFiguresSchema.extend({
  ...statisticsSchema.pick({ num_truncated: true, stop_conditions: true, usage: true }).shape,
  /** How many groups were replaced since the batch before, by reason. */
  num_dropped: z.record(z.string(), z.number()),
  /** The sources that have a group in this batch. */
  sources: z.record(z.string(), batchFiguresSchema),
});
/** One batch's figures, under the names that a run's metadata has. Every value in it is a number or null. */
export type BatchSummary = z.infer<typeof batchSummarySchema>;

const count = z.int().nonnegative();

/** How much a feed had saved at some moment. Its files only grow, so this names a whole state of the run. */
export const extentSchema = z.object({ groups: count, rollouts: count, results_bytes: count, index_bytes: count });

/** A line of batches.jsonl. */
export const savedBatchSchema = z.object({
  index: count,
  /** The feed's version when it handed the batch over. */
  policy_version: count,
  saved_at: z.string(),
  summary: batchSummarySchema,
  /** The batch's `dropped`, as the trainer got it. */
  dropped: z.unknown(),
  /** What had been saved once this batch was. */
  end: extentSchema,
});
export type SavedBatch = z.infer<typeof savedBatchSchema>;
