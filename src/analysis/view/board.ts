import { type Ranking, rankingOf } from "../leaderboard/leaderboard.js";
import type { BoardView, RunView } from "./portable/shapes.js";

/** The ranking of some runs, in which each goes by the name that the page knows it by. */
export async function pageRankingOf(runs: readonly { dir: string; view: RunView }[]): Promise<Ranking<BoardView>> {
  const views = runs.map(({ view }) => view);
  const names = new Map(runs.map(({ dir, view }) => [dir, view.name]));
  const ranking = await rankingOf([...names.keys()], (dir) => names.get(dir) ?? dir);
  const viewsOf = (own: readonly { dir: string }[]): RunView[] =>
    views.filter(({ name }) => own.some(({ dir }) => dir === name));
  return {
    async boardBy(by) {
      const board = await ranking.boardBy(by);
      const places = board.rows.map((row) => board.sources.map((source) => placeOf(source, viewsOf(row.runs))));
      return { ...board, places };
    },
  };
}

/** A column is a source, or else the environment of a run that has none. */
function placeOf(column: string, views: readonly RunView[]): BoardView["places"][number][number] {
  const mixed = views.find(({ metadata }) => Object.hasOwn(metadata.sources, column));
  if (mixed) return { run: mixed.name, source: column };
  const [plain, rival] = views.filter(
    ({ metadata }) => column === metadata.env_id || column.startsWith(`${metadata.env_id} (`),
  );
  return plain && !rival ? { run: plain.name, source: null } : null;
}
