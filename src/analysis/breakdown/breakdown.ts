import { join } from "node:path";
import { isFile } from "../../core/is-file.js";
import { entryOf } from "../../core/maps.js";
import type { Figures } from "../../records/metadata.js";
import { type Summary, summarise } from "../../records/summary.js";
import { RESULTS, unreadable } from "../../store/files.js";
import { loadRun } from "../../store/load-run.js";
import { FigureTally } from "../../store/statistics/figures.js";
import { type Interval, interval95 } from "../../store/statistics/interval.js";
import { byValue, Column, type Value } from "./column.js";

interface ValueFigures extends Figures {
  /** Null stands for the rows that have no value. */
  value: string | null;
  /** The 95% interval of `avg_reward`. */
  interval: Interval | null;
  num_truncated: number;
}

export interface Breakdown {
  by: string;
  values: ValueFigures[];
}

interface Part {
  tally: FigureTally;
  scored: number;
  truncated: number;
}

/** A run's figures for each value of `task`, or of a key of `info`. The run may be unfinished. */
export async function breakdownOf(dir: string, by: string): Promise<Breakdown> {
  const run = await loadRun(dir);
  if (run.finished && !isFile(join(dir, RESULTS))) throw unreadable(dir, `has no ${RESULTS} to read the column from.`);
  const { pass_threshold, rollouts_per_example } = run.metadata;
  const column = new Column(by);
  const parts = new Map<Value, Part>();
  const add = ({ value, group }: { value: Value; group: Summary[] }): void => {
    const part = entryOf(parts, value, () => ({ tally: new FigureTally(pass_threshold), scored: 0, truncated: 0 }));
    part.tally.add(group);
    if (group.some(({ reward }) => reward !== null)) part.scored++;
    part.truncated += group.filter(({ is_truncated }) => is_truncated).length;
  };
  // A group's rollouts need not be next to each other, so each waits until it is whole.
  const open = new Map<string, Parameters<typeof add>[0]>();
  for await (const result of run) {
    const waiting = entryOf(open, result.group_id, () => ({ value: column.valueIn(result), group: [] }));
    waiting.group.push(summarise(result));
    if (waiting.group.length !== rollouts_per_example) continue;
    add(waiting);
    open.delete(result.group_id);
  }
  for (const waiting of open.values()) add(waiting);
  column.requireFound();
  const values = Array.from(parts, ([value, { tally, scored, truncated }]) => {
    const figures = tally.figures();
    const interval = interval95(figures.avg_reward, figures.stderr, scored);
    return { value, ...figures, interval, num_truncated: truncated };
  });
  return { by, values: values.sort((x, y) => byValue(x.value, y.value)) };
}
