import { compareRuns } from "../compare/compare.js";
import { trendsOf } from "../compare/trends.js";
import { type Answers, Refusal, type RunView, StillReading } from "./portable/shapes.js";
import type { RunFolder } from "./run-folder.js";

type Routes = { [Route in keyof Answers]: (params: URLSearchParams) => Answers[Route] | Promise<Answers[Route]> };

/** What the page may ask about a folder of runs. */
export function routesOf(runs: RunFolder): Map<string, Routes[keyof Routes]> {
  const open = (params: URLSearchParams, key = "run") => runs.open(params.get(key));
  // The last comparison is kept, so that coming back from a transcript does not pair two large runs again.
  let compared: { key: string; comparison: Promise<Answers["compare"]> } | undefined;
  const routes: Routes = {
    runs: () => runs.list(),
    run: (params) => open(params).view(),
    rollouts: (params) => open(params).use(({ rollouts }) => rollouts.rollouts(params)),
    timeline: (params) => open(params).use(({ rollouts }) => rollouts.timeline(params)),
    rollout: (params) => open(params).use(({ rollouts }) => rollouts.rollout(params)),
    group: (params) => open(params).use(({ rollouts }) => rollouts.group(params)),
    async compare(params) {
      const a = open(params, "a");
      const b = open(params, "b");
      const views = [await a.view(), await b.view()];
      if (views.some(({ status }) => status !== "finished")) return compareRuns(a.dir, b.dir);
      const key = JSON.stringify(views.map(({ name, generation }) => [name, generation]));
      if (compared?.key !== key) compared = { key, comparison: compareRuns(a.dir, b.dir) };
      return compared.comparison.catch((thrown) => {
        compared = undefined;
        throw thrown;
      });
    },
    trends: (params) => trends(runs, params),
  };
  return new Map(Object.entries(routes));
}

/** The trends of the runs that were picked, or else of all of an environment's finished runs. */
async function trends(runs: RunFolder, params: URLSearchParams): Promise<Answers["trends"]> {
  const names = params.has("pick")
    ? params.getAll("pick")
    : (await runs.list()).runs
        .filter(({ env_id, status }) => env_id === params.get("env") && status === "finished")
        .map(({ name }) => name);
  const views: RunView[] = [];
  for (const name of new Set(names)) {
    const view = await runs.open(name).view();
    if (view.share_read < 1) throw new StillReading(view.share_read);
    views.push(view);
  }
  if (views.length < 2) throw new Refusal(404, "A plot needs two or more finished runs of one environment.");
  views.sort((a, b) => a.metadata.created_at.localeCompare(b.metadata.created_at));
  const { notes, ...series } = trendsOf(views.map(({ metadata }) => metadata));
  const unfinished = views.flatMap(({ status }, at) =>
    status === "finished" ? [] : `Run ${at + 1} is not finished. Its figures cover what it has saved.`,
  );
  return { ...series, notes: [...unfinished, ...notes], names: views.map(({ name }) => name) };
}
