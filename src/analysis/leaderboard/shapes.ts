// A leaderboard is plain data, which the terminal, Markdown and the page each lay out.

import type { Interval } from "../../store/statistics/interval.js";
import type { Significance } from "../compare/comparison.js";

/** A mean reward. Its standard error and 95% interval count each example once, however many rollouts it has. */
export interface Score {
  mean: number | null;
  stderr: number | null;
  interval: Interval | null;
  /** Whether it leaves out examples that another row has a reward for. Such a figure must be shown with a mark. */
  partial: boolean;
}

export interface Counts {
  num_examples: number;
  /** Examples that have a reward. */
  num_scored: number;
  num_rollouts: number;
  num_errors: number;
  num_truncated: number;
}

/** One row's figures in one column. */
export type Cell = Score & Counts;

/** A model with one set of settings, over all of its runs. */
export interface LeaderboardRow extends Counts {
  /** Unique in the leaderboard: the model, and what sets it apart from other rows of that model. */
  label: string;
  model: string | null;
  runs: { dir: string; run_id: string; env_id: string; finished: boolean }[];
  /** One more than the number of rows whose mean is clearly higher. Null for a row with no mean. */
  rank: number | null;
  /** Each source counts once. The mean is null if the row has no reward in one of them. */
  overall: Score;
  /** One for each of the leaderboard's `sources`. Null where the row did not run that source. */
  cells: (Cell | null)[];
  /** Null if any part of it is unknown. */
  cost_usd: number | null;
}

/** One row minus another, over the examples that have a reward in both. */
export interface Gap extends Significance {
  difference: number | null;
  stderr: number | null;
  /** The 95% interval of this gap alone. */
  interval: Interval | null;
  num_pairs: number;
}

/** Row `a` minus row `b`. Both are places in `rows`, and `a` comes first. */
export interface RowGaps {
  a: number;
  b: number;
  /** In the mean over the `num_sources` sources in which the two have a pair. */
  overall: Gap & { num_sources: number };
  /** One for each of the leaderboard's `sources`. */
  sources: Gap[];
}

export interface LeaderboardBreakdown {
  by: string;
  values: {
    /** Null stands for the examples that have no value. */
    value: string | null;
    /** One for each of the leaderboard's `rows`. */
    cells: (Cell | null)[];
    /** One for each of the leaderboard's `gaps`. */
    gaps: Gap[];
  }[];
}

export interface Leaderboard {
  /** The columns. Rows that have no source are under the name of their environment. */
  sources: string[];
  /** The highest mean comes first, and rows with no mean last. */
  rows: LeaderboardRow[];
  /** Every two rows. The overall gaps are corrected as one family, and those in sources as another. */
  gaps: RowGaps[];
  breakdown: LeaderboardBreakdown | null;
  /** Plain sentences: what was left out, and how the runs' settings differ. */
  notes: string[];
}
