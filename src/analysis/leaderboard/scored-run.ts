import { entryOf } from "../../core/maps.js";
import type { Metadata } from "../../records/metadata.js";
import { NOT_COMPARED, refuseFeed } from "../../store/feed/refuse.js";
import { loadRun } from "../../store/load-run.js";
import type { Column, Value } from "../breakdown/column.js";
import { groupValues } from "../breakdown/group-values.js";
import { groupOf, indexReader, type Reader, resultReader } from "../compare/readers.js";

/** What a leaderboard needs of a group. */
export interface ScoredGroup {
  source: string | null;
  input_hash: string;
  rewardSum: number;
  /** How many of its rollouts have a reward. */
  scored: number;
  rollouts: number;
  errors: number;
  truncated: number;
  /** Its value in the column of a breakdown. Undefined if that was not read. */
  value: Value | undefined;
}

export interface ScoredRun {
  dir: string;
  /** What the leaderboard calls its folder. */
  name: string;
  metadata: Metadata;
  finished: boolean;
  groups: ScoredGroup[];
  /** Sets each group's `value` to the one that it has in this column. */
  readValues(column: Column): Promise<void>;
}

export async function readScoredRun(dir: string): Promise<ScoredRun> {
  const run = await loadRun(dir);
  refuseFeed(dir, run.metadata, NOT_COMPARED);
  const groups = (await scan(indexReader(dir, run))) ?? (await scan(resultReader(run))) ?? new Map();
  const readValues = async (column: Column): Promise<void> => {
    for await (const { group, value } of groupValues(dir, run, column)) {
      const scored = groups.get(group);
      if (scored) scored.value = value;
    }
  };
  return { dir, name: dir, metadata: run.metadata, finished: run.finished, groups: [...groups.values()], readValues };
}

/** Returns the groups by their numbers, or undefined if the reader did not have the whole run. */
async function scan(reader: Reader): Promise<Map<number, ScoredGroup> | undefined> {
  const groups = new Map<number, ScoredGroup>();
  const isWhole = await reader.scan((scores) => {
    const { source, input_hash, reward, error_code, is_truncated } = scores;
    const group = entryOf(groups, groupOf(scores), () => {
      return { source, input_hash, rewardSum: 0, scored: 0, rollouts: 0, errors: 0, truncated: 0, value: undefined };
    });
    group.rollouts++;
    if (is_truncated) group.truncated++;
    if (error_code !== null) {
      group.errors++;
    } else if (reward !== null) {
      group.rewardSum += reward;
      group.scored++;
    }
  });
  return isWhole ? groups : undefined;
}
