// What the page asks for, and what it gets. This folder also runs in the browser, where a report answers from the data
// that it carries, so it imports nothing of Node's.

import type { Figures, Metadata, RunHeader } from "../../../records/metadata.js";
import type { Span, StoredResult } from "../../../records/result.js";
import type { Summary } from "../../../records/summary.js";
import type { Interval } from "../../../store/statistics/interval.js";
import type { Breakdown } from "../../breakdown/breakdown.js";
import type { Comparison, MovedExample } from "../../compare/comparison.js";
import type { Trends } from "../../compare/trends.js";
import type { Leaderboard } from "../../leaderboard/shapes.js";
import type { Cause } from "./causes.js";

export type Status = "finished" | "running" | "stopped";

export interface RunView {
  /** Its path under the viewed folder. */
  name: string;
  status: Status;
  /** For an unfinished run, the figures of what it has saved. */
  metadata: Metadata;
  /** The 95% interval of the mean reward. */
  interval: Interval | null;
  /** Null for a feed, which has no end. */
  num_planned: number | null;
  /** The share of an unfinished run's journal that the figures cover. */
  share_read: number;
  /** Changes when the run is finished, resumed or replaced. */
  generation: string;
  notices: string[];
}

export type ListedRun = Pick<RunView, "name" | "status" | "interval" | "num_planned" | "share_read"> &
  Pick<RunHeader, "env_id" | "model" | "created_at" | "method"> &
  Pick<Figures, "num_examples" | "num_rollouts" | "num_errors" | "avg_reward"> & {
    shard: { index: number; count: number } | null;
    /** For a shard, the name of the run that it was merged into, if that is listed too. */
    merged_into: string | null;
    /** The path of its matrix under the viewed folder. It is "." for that folder itself. */
    matrix: string | null;
  };

export interface RunList {
  folder: string;
  /** Newest first. */
  runs: ListedRun[];
  unreadable: { name: string; problem: string }[];
  notices: string[];
}

/** A rollout's group and its index there, as in `12-3`. It stays the same when a run finishes or is resumed. */
export type Place = string;

export interface Row extends Pick<StoredResult, "example_id" | "source" | "reward" | "metrics" | "stop_condition"> {
  place: Place;
  batch: number | null;
  error_code: string | null;
  tokens: number | null;
  total_ms: number;
  prompt: string;
  /** The start of the last reply, the error, or the text around a match. */
  excerpt: string;
}

export interface Slice<Item> {
  items: Item[];
  /** How many rollouts pass the filters, whatever the search. */
  total: number;
  /** The `from` of the next slice, or null if this is the last. */
  next: number | null;
}

export interface Track extends Pick<StoredResult["timing"], "worker_id" | "started_at" | "total_ms"> {
  place: Place;
  failed: boolean;
  spans: Span[];
}

export interface GroupView {
  members: { place: Place; reward: number | null; failed: boolean }[];
  /** The rollout that was asked for, or the group's first few. They have no token ids. */
  rollouts: StoredResult[];
}

/** The answers that need only one run's rollouts. */
export interface RolloutAnswers {
  rollouts: Slice<Row>;
  timeline: Slice<Track>;
  rollout: GroupView;
  group: GroupView;
}

export interface BoardView extends Leaderboard {
  /** For each row and source, where its rollouts can be read. */
  places: ({ run: string; source: string | null } | null)[][];
}

export interface BatchPlot {
  title: string;
  /** One for each batch. It is null where a batch lacks the figure, or the source. */
  values: (number | null)[];
  source: string | null;
  /** Whether a finding is about it. */
  warned: boolean;
}

/** A feed's figures over its batches. */
export interface BatchPlots {
  indexes: number[];
  plots: BatchPlot[];
  /** The hidden metrics that did not rise with the reward. */
  findings: { metric: string; message: string }[];
  notes: string[];
}

export interface Answers extends RolloutAnswers {
  runs: RunList;
  run: RunView;
  batches: BatchPlots;
  causes: Cause<number>[];
  /** What the picked runs can be broken down by. */
  columns: string[];
  breakdown: Breakdown;
  leaderboard: BoardView;
  compare: Comparison;
  moved: Slice<MovedExample>;
  /** `names` are those of its `runs`. */
  trends: Trends & { names: string[] };
}

export interface EmbeddedRun {
  view: RunView;
  /** `values` has one for each of the report's `columns`. */
  rollouts: { summary: Summary; result: StoredResult; values: (string | null)[] }[];
  causes: Answers["causes"];
  breakdowns: Breakdown[];
  /** Null unless the run is a feed's. */
  batches: BatchPlots | null;
}

export interface EmbeddedComparison {
  comparison: Comparison;
  /** The same again for each column, with its breakdown. */
  byColumn: Comparison[];
  /** The examples whose reward differs, or as many of them as a report holds. */
  moved: MovedExample[];
}

/** What a report carries in place of a server. */
export interface Embedded {
  list: RunList;
  /** A reported run and then its baseline, or the runs of a leaderboard. */
  runs: EmbeddedRun[];
  comparisons: EmbeddedComparison[];
  /** The leaderboard, and then the same for each column. A report of one run has none. */
  boards: BoardView[];
  /** What it can be broken down by, and the column that it opens with. */
  columns: string[];
  by: string | null;
}

/** Thrown when a question has no answer. The message is for the reader of the page. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Thrown when an answer needs more of a long file. Reading goes on only if the page asks again. */
export class StillReading extends Error {
  readonly share: number;

  constructor(share: number) {
    super("Still reading.");
    this.share = share;
  }
}
