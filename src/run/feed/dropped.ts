import type { RolloutResult } from "../../records/result.js";

/** A group that reached no batch. */
export interface DroppedTask {
  reason: "failed" | "zero_advantage" | "stale" | "retired";
  /** Null in an environment that has no sources. */
  source: string | null;
  /** Null only for an unfinished group on a host of release 0.1.0, which does not tell its ids. */
  example_id: string | number | null;
  /** Where the task is in the training split, as a rollout's `row`. */
  row: number;
  /** The version under which the group began. */
  policy_version: number;
  /** One for each rollout, and null for one that failed. It is empty if the group had not ended. */
  rewards: (number | null)[];
  /** The first error of a failed group. */
  error: RolloutResult["error"];
  /** Whether the task keeps its turn, as a stale one does. */
  runs_again: boolean;
}

/** The groups that were dropped since the batch before: how many for each reason, and which. */
export interface Dropped {
  failed: number;
  zero_advantage: number;
  stale: number;
  retired: number;
  tasks: DroppedTask[];
}

export function countDropped(tasks: DroppedTask[]): Dropped {
  const dropped = { failed: 0, zero_advantage: 0, stale: 0, retired: 0, tasks };
  for (const { reason } of tasks) dropped[reason]++;
  return dropped;
}
