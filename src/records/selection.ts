// How a caller and its workers agree on a dataset's rows without sending them.
import type { TaskHashes } from "./task-hashes.js";

/** Which rows a caller wants. */
export interface SelectionRequest {
  split: "train" | "eval";
  shuffle_seed: number | null;
  limit: number | null;
  /** Asks for each row's `example_id` too. */
  with_ids?: boolean;
}

/** A selection as `describe` found it: enough for any worker to find the same rows. */
export interface Selection {
  split: "train" | "eval";
  shuffle_seed: number | null;
  count: number;
  /** The length of the split, where a shuffle needed it. */
  total: number | null;
  /** Whether a worker holds these rows of an iterable, rather than reading along with the run. */
  held: boolean;
}

export const ROWS_PER_PAGE = 4096;

export interface DescribeRequest {
  selection: SelectionRequest;
  /** The position of the page's first row. */
  offset: number;
}

export interface Description {
  selection: Selection;
  fingerprint: string;
  /** One page of row hashes, joined, from `offset` on. */
  hashes: string;
  /** The same rows' sources, as JSON: a list of `[source, how many in a row]`. */
  sources: string;
  /** The same rows' ids, as a JSON list, if they were asked for. An older host does not say. */
  ids?: string;
  /** The longest row of each source, in characters. An older host does not say. */
  longest?: RowLength[];
  /** On the first page, if any selected task has files that its row does not cover. An older host does not say. */
  task_hashes?: TaskHashes;
}

export interface RowLength {
  position: number;
  length: number;
}

/** How far a long request to describe has got. Rows are read without hashing where a shuffle must count them first. */
export interface DescribeProgress {
  stage: "reading" | "hashing";
  rows: number;
  total: number | null;
}

export type OnDescribeProgress = (progress: DescribeProgress) => void;
