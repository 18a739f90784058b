import { dirname, posix } from "node:path";
import { NOT_COMPARED, refuseFeed } from "../../store/feed/refuse.js";
import { breakdownOf } from "../breakdown/breakdown.js";
import { compareRuns } from "../compare/compare.js";
import { trendsOf } from "../compare/trends.js";
import { absentEntries } from "../leaderboard/notes.js";
import { feedNote } from "../leaderboard/run-dirs.js";
import { failureCauses } from "../report/failures.js";
import { pageRankingOf } from "./board.js";
import { columnNamesOf } from "./column-names.js";
import { LastReading } from "./last-reading.js";
import { MovedList } from "./moved-list.js";
import { type Answers, Refusal, type RunView, StillReading } from "./portable/shapes.js";
import type { RunFolder } from "./run-folder.js";
import type { RunReader } from "./run-reader.js";
import { withoutMergedShards } from "./shards.js";

type Routes = { [Route in keyof Answers]: (params: URLSearchParams) => Answers[Route] | Promise<Answers[Route]> };

/** What the page may ask about a folder of runs. */
export function routesOf(runs: RunFolder): Map<string, Routes[keyof Routes]> {
  const open = (params: URLSearchParams, key = "run") => runs.open(params.get(key));
  const pairOf = (params: URLSearchParams) => [open(params, "a"), open(params, "b")] as const;
  const comparisons = new LastReading<Answers["compare"]>();
  const causes = new LastReading<Answers["causes"]>();
  const columns = new LastReading<Answers["columns"]>();
  const breakdowns = new LastReading<Answers["breakdown"]>();
  const boards = new LastReading<Answers["leaderboard"]>();
  const moves = new LastReading<MovedList>();
  const routes: Routes = {
    runs: () => runs.list(),
    run: (params) => open(params).view(),
    batches: (params) => open(params).batches(),
    rollouts: (params) => open(params).use(({ rollouts }) => rollouts.rollouts(params)),
    timeline: (params) => open(params).use(({ rollouts }) => rollouts.timeline(params)),
    rollout: (params) => open(params).use(({ rollouts }) => rollouts.rollout(params)),
    group: (params) => open(params).use(({ rollouts }) => rollouts.group(params)),
    async causes(params) {
      const run = open(params);
      const { generation, metadata } = await run.view();
      // A run that saves more without a new failure has the same causes.
      return causes.of([], JSON.stringify([run.dir, generation, metadata.errors]), () => failureCauses(run.dir));
    },
    async columns(params) {
      const readers = (await picked(runs, params)).names.map((name) => runs.open(name));
      return columns.of(readers, "", async () => [...new Set(readers.flatMap(columnsOf))]);
    },
    breakdown(params) {
      const run = open(params);
      const by = params.get("by") ?? "task";
      return breakdowns.of([run], by, () => breakdownOf(run.dir, by));
    },
    async leaderboard(params) {
      const { names, notes } = await picked(runs, params);
      const views = await viewsOf(runs, names);
      if (views.length === 0) throw new Refusal(404, ["There is no run to rank yet.", ...notes].join(" "));
      const readers = views.map(({ name }) => runs.open(name));
      const ranked = views.map((view) => ({ view, dir: runs.open(view.name).dir }));
      const by = params.get("by") ?? undefined;
      const board = await boards.of(readers, JSON.stringify([by]), async () =>
        (await pageRankingOf(ranked)).boardBy(by),
      );
      return { ...board, notes: [...notes, ...board.notes] };
    },
    compare(params) {
      const [a, b] = pairOf(params);
      const by = params.get("by") ?? undefined;
      return comparisons.of([a, b], JSON.stringify([by]), () => compareRuns(a.dir, b.dir, { by }));
    },
    async moved(params) {
      const [a, b] = pairOf(params);
      const list = await moves.of([a, b], "", () => MovedList.read(a.dir, b.dir));
      return list.slice(params);
    },
    trends: (params) => trends(runs, params),
  };
  return new Map(Object.entries(routes));
}

/** The runs that were picked, or else those of a matrix, or else all. The notes name those that cannot be read. */
async function picked(runs: RunFolder, params: URLSearchParams): Promise<{ names: string[]; notes: string[] }> {
  if (params.has("pick")) return { names: params.getAll("pick"), notes: [] };
  const matrix = params.get("matrix");
  const list = await runs.list();
  const chosen = list.runs.filter((run) => matrix === null || run.matrix === matrix);
  const names = chosen.flatMap(({ name, method }) => (method === "batches" ? [] : name)).reverse();
  const unreadable = list.unreadable.filter(({ name }) => matrix === null || posix.dirname(name) === matrix);
  const matrixDirs = matrix === null ? [] : names.slice(0, 1).map((name) => dirname(runs.open(name).dir));
  const notes = [
    ...absentEntries(matrixDirs),
    ...chosen.flatMap(({ name, method }) => (method === "batches" ? feedNote(name) : [])),
    ...unreadable.map(({ name, problem }) => `${name} has no row: ${problem}`),
  ];
  return { names, notes };
}

function columnsOf(reader: RunReader): string[] {
  return reader.use(({ rolloutSource }) => {
    rolloutSource.load();
    return columnNamesOf(rolloutSource);
  });
}

async function viewsOf(runs: RunFolder, names: readonly string[]): Promise<RunView[]> {
  const views: RunView[] = [];
  for (const name of new Set(names)) {
    const view = await runs.open(name).view();
    if (view.share_read < 1) throw new StillReading(view.share_read);
    views.push(view);
  }
  return views;
}

/** The trends of the runs that were picked, or else of all of an environment's finished runs. */
async function trends(runs: RunFolder, params: URLSearchParams): Promise<Answers["trends"]> {
  const names = params.has("pick")
    ? params.getAll("pick")
    : (await runs.list()).runs
        .filter(({ env_id, status }) => env_id === params.get("env") && status === "finished")
        .filter(({ method }) => method !== "batches")
        .map(({ name }) => name);
  const { views, notes: shardNotes } = withoutMergedShards(await viewsOf(runs, names));
  for (const { name, metadata } of views) refuseFeed(name, metadata, NOT_COMPARED);
  if (views.length < 2) {
    throw new Refusal(404, ["A plot needs two or more finished runs of one environment.", ...shardNotes].join(" "));
  }
  views.sort((a, b) => a.metadata.created_at.localeCompare(b.metadata.created_at));
  const { notes, ...series } = trendsOf(views.map(({ metadata }) => metadata));
  const unfinished = views.flatMap(({ status }, at) =>
    status === "finished" ? [] : `Run ${at + 1} is not finished. Its figures cover what it has saved.`,
  );
  return { ...series, notes: [...shardNotes, ...unfinished, ...notes], names: views.map(({ name }) => name) };
}
