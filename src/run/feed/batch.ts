import type { BatchSummary } from "../../records/batch.js";
import { groupsOf, summariseBatch } from "../../store/statistics/batch-summary.js";
import type { TakenBatch } from "./batcher.js";

export interface Batch extends TakenBatch {
  /** Its figures, under the names that a run's metadata has, ready to log. */
  summary: BatchSummary;
}

/** Tells each rollout which batch it is in, and adds the batch's figures. */
export function completeBatch(taken: TakenBatch, policyVersion: number, passThreshold: number): Batch {
  for (const rollout of taken.rollouts) rollout.batch = taken.index;
  const { tasks: _, ...numDropped } = taken.dropped;
  const handover = { policyVersion, passThreshold, numDropped };
  return { ...taken, summary: summariseBatch(groupsOf(taken.rollouts), handover) };
}
