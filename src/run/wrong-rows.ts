// Finds the rows that another run got wrong: those of which any rollout scored under that run's pass threshold.

import { RollpoolError } from "../core/errors.js";
import { groupBy } from "../core/maps.js";
import { loadRun, type SavedRun } from "../store/load-run.js";
import type { CallScope } from "./call-scope.js";
import { listIds, qualifiedId, type RowMatcher, type RowName, type SeenRow } from "./row-matcher.js";

/** A row of the other run, and the selected row that is most like it so far. */
interface WrongRow extends RowName {
  hash: string;
  match?: { row: SeenRow; likeness: number };
}

/** Content counts for more than an id, which is often only a position. */
const LIKENESS = { content: 4, source: 2, id: 1 };

export async function wrongRowsMatcher(dir: string, scope: CallScope): Promise<RowMatcher> {
  const run = await loadRun(dir);
  const { run_id, pass_threshold, env_id } = run.metadata;
  const tell = (message: string): void => scope.emitNotice({ code: "CHOSEN_ROWS", message });
  const { wrong, numOnlyFailed } = await scope.preparation.during(`Reading ${dir}`, () => readRows(run, scope));
  if (!run.finished) tell(`The run in ${dir} is not finished, so only the rows that it has saved are looked at.`);
  if (numOnlyFailed > 0) {
    tell(
      `A rollout that failed is not a wrong one. Rows left out for that reason: ${numOnlyFailed}. Resume ${dir} to run them.`,
    );
  }
  if (wrong.length === 0) {
    const message = `The run in ${dir} got no row wrong: no reward is under its pass threshold of ${pass_threshold}.`;
    throw new RollpoolError("DATASET_EMPTY", message);
  }

  const byHash = groupBy(wrong, ({ hash }) => hash);
  // Another environment's row may have the same id by chance.
  const byId = groupBy(env_id === scope.backend.info.env_id ? wrong : [], qualifiedId);
  return {
    filter: { ids: null, wrong_in: run_id, sources: null },
    see(row) {
      for (const earlier of [...(byHash.get(row.hash) ?? []), ...(byId.get(qualifiedId(row)) ?? [])]) {
        const likeness = likenessOf(earlier, row);
        if (likeness > (earlier.match?.likeness ?? 0)) earlier.match = { row, likeness };
      }
    },
    finish(count) {
      const missing = wrong.filter(({ match }) => !match).map(qualifiedId);
      const notSelected = `not among the ${count} selected rows: ${listIds(missing)}.`;
      if (missing.length === wrong.length) {
        const wayOut = "Use that run's environment, arguments and split.";
        throw new RollpoolError("INVALID_OPTIONS", `The rows that ${dir} got wrong are ${notSelected} ${wayOut}`);
      }
      if (missing.length > 0) tell(`Some rows that ${dir} got wrong are ${notSelected}`);
      const changed = wrong.filter(({ match, hash }) => match && match.row.hash !== hash).map(qualifiedId);
      if (changed.length > 0) tell(`These rows have changed since ${dir}, and were found by id: ${listIds(changed)}.`);
      return [...new Set(wrong.flatMap(({ match }) => match?.row ?? []))];
    },
  };
}

async function readRows(run: SavedRun, { abort }: CallScope): Promise<{ wrong: WrongRow[]; numOnlyFailed: number }> {
  const wrong = new Map<number, WrongRow>();
  const failed = new Set<number>();
  for await (const { row, example_id, source, input_hash, reward, error } of run) {
    abort.throwIfAborted();
    if (error) failed.add(row);
    if (reward !== null && reward < run.metadata.pass_threshold)
      wrong.set(row, { example_id, source, hash: input_hash });
  }
  return { wrong: [...wrong.values()], numOnlyFailed: [...failed].filter((row) => !wrong.has(row)).length };
}

function likenessOf(earlier: WrongRow, row: SeenRow): number {
  return (
    (earlier.hash === row.hash ? LIKENESS.content : 0) +
    (earlier.source === row.source ? LIKENESS.source : 0) +
    (earlier.example_id === row.example_id ? LIKENESS.id : 0)
  );
}
