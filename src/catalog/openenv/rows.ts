import { readDataset } from "../../index.js";
import type { Args } from "./args.js";

const DEFAULT_EPISODES = 100;
/** A row must have a prompt, and the opening fills this one in. */
const NO_PROMPT = [{ role: "user", content: "" }];

export interface EpisodeRow {
  prompt: unknown;
  /** What the row adds to the reset. */
  reset: Record<string, unknown>;
  episode: number;
}

/** A dataset's columns are reset arguments, but for those that rollpool itself reads. */
export async function* rowsOf({
  dataset,
  columnNames,
  episodes = DEFAULT_EPISODES,
  seed,
}: Args): AsyncGenerator<EpisodeRow> {
  const rows: Iterable<Record<string, unknown>> | AsyncIterable<Record<string, unknown>> = dataset
    ? readDataset(dataset, { columnNames })
    : Array.from({ length: episodes }, () => ({}));
  let position = 0;
  for await (const { prompt, example_id, ...reset } of rows) {
    const counted = typeof seed === "number" && { seed: seed + position };
    const id = example_id !== undefined && { example_id };
    yield { ...id, prompt: prompt ?? NO_PROMPT, reset: { ...counted, ...reset }, episode: ++position };
  }
}
