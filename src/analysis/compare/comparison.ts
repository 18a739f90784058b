import type { Interval } from "../../store/statistics/interval.js";

/** A change from A to B. */
export interface Change {
  mean_a: number | null;
  mean_b: number | null;
  /** B minus A. */
  difference: number | null;
  /** The 95% interval of `difference`, by Student's t. */
  interval: Interval | null;
}

/** A change in the mean of the examples that have a value in both runs. A figure is null if there are too few. */
export interface Difference extends Change {
  num_pairs: number;
  /** The paired standard error of `difference`. */
  stderr: number | null;
}

/** Whether a difference is more than chance, given how many were tested with it. */
export interface Significance {
  /** Of a two-sided paired t test, taken alone. Null with fewer than two pairs. */
  p_value: number | null;
  /** After Holm's correction for the other tests of its family. */
  p_adjusted: number | null;
  /** Whether `p_adjusted` is under 0.05. */
  clear: boolean;
}

/** One of the two runs. An example is all of a source's rollouts with one `input_hash`. */
export interface ComparedRun {
  /** The run's directory, as the caller wrote it. */
  dir: string;
  run_id: string;
  env_id: string;
  model: string | null;
  finished: boolean;
  num_examples: number;
  num_rollouts: number;
  /** Failed rollouts. They are in no mean. */
  num_errors: number;
  /** Examples that the other run does not have. */
  num_unpaired: number;
  /** Examples that both runs have, and that have no reward in this one. */
  num_unscored: number;
  /** Groups whose content an earlier group had, and that were pooled with it. */
  num_repeated: number;
}

/** Where a run has an example: its first group. */
export interface Place {
  row: number;
  example_id: number | string;
  source: string | null;
  /** The group's number; its `group_id` is `<run_id>-<group>`. */
  group: number;
  /** The example's mean reward. */
  reward: number;
}

export interface MovedExample {
  input_hash: string;
  /** The start of its last user message. Null if no result could be read. */
  prompt: string | null;
  difference: number;
  a: Place;
  b: Place;
}

/** A sign of a gamed reward: the reward rose, and this hidden metric did not. */
export interface Finding {
  metric: string;
  /** The two runs' ids. */
  from: string;
  to: string;
  /** Plain text, which holds the metric's name. */
  message: string;
}

/** Whether B may replace A. */
export interface Gate {
  /** It is "unchecked" if nothing has clearly regressed, but the run or a source has too few pairs left to tell. */
  status: "passed" | "regressed" | "unchecked";
  regressed_sources: string[];
  /** Sources that A has rewards for, and that are missing or failed in B. */
  unchecked_sources: string[];
  /** Plain sentences. There are none if it passed. */
  reasons: string[];
}

export interface ComparisonBreakdown {
  by: string;
  /** The reward for each value. Null stands for the examples that have none. */
  values: (Difference & Significance & { value: string | null })[];
}

export interface CompareOptions {
  /** `task` or a key of `info`, to break the reward down by. */
  by?: string | undefined;
  /** How many of the examples that got worse to list in `moved`, and as many that got better. The default is 10. */
  moved?: number | "all" | undefined;
}

/** The fields that come from `Difference` describe the reward. */
export interface Comparison extends Difference {
  a: ComparedRun;
  b: ComparedRun;
  /** Pairs whose reward is higher, and lower, in B. */
  num_better: number;
  num_worse: number;
  /** The reward, by B's source. */
  sources: Record<string, Difference & Significance>;
  /** Null without the option `by`. */
  breakdown: ComparisonBreakdown | null;
  gate: Gate;
  /** Each metric of either run. */
  metrics: Record<string, Difference & { hidden: boolean }>;
  /** The largest gains and the largest losses, by size. */
  moved: MovedExample[];
  findings: Finding[];
  /** Plain sentences: what was left out, and how the runs' settings differ. */
  notes: string[];
}
