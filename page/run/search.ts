import { useEffect, useState } from "preact/hooks";
import type { Answers } from "../../src/analysis/view/portable/shapes.js";
import { ask, problemOf } from "../ask.js";

/** More than this is a reason to narrow the search. */
export const MAX_MATCHES = 1000;

export type ListRoute = "rollouts" | "timeline";
export type Listed<Route extends ListRoute> = Answers[Route]["items"][number];

interface Search<Item> {
  rows: Item[];
  /** How many of `total` have been looked at. */
  searched: number;
  total?: number;
  /** It goes on until it has this many rows. */
  wanted: number;
  problem?: string;
}

/** Asks for one short stretch of the run after another, so stopping or typing on leaves no work behind. */
export function useSearch<Route extends ListRoute>(route: Route, question: URLSearchParams, pageSize: number) {
  const [search, setSearch] = useState<Search<Listed<Route>>>({ rows: [], searched: 0, wanted: pageSize });
  const { rows, searched, total, wanted, problem } = search;
  const ended = total !== undefined && searched >= total;
  const busy = !ended && rows.length < wanted && problem === undefined;
  useEffect(() => {
    if (!busy) return;
    const leave = new AbortController();
    const update = (change: Partial<typeof search>) =>
      leave.signal.aborted || setSearch((old) => ({ ...old, ...change }));
    ask(route, new URLSearchParams([...question, ["from", String(searched)]]), leave.signal, () => {}).then(
      ({ items, next, total }) => {
        // In a growing run, a rollout can move down the list between two stretches.
        const fresh = items.filter(({ place }) => !rows.some((row) => row.place === place));
        update({ rows: [...rows, ...fresh], searched: next ?? total, total });
      },
      (thrown) => update({ problem: problemOf(thrown) }),
    );
    return () => leave.abort();
  }, [search]);
  const stop = (): void => setSearch({ ...search, wanted: rows.length });
  // What a run has saved since may lie anywhere in the list, so a search that has ended begins again.
  const more = (): void =>
    setSearch({ ...(ended ? { rows: [], searched: 0 } : search), wanted: rows.length + pageSize, problem: undefined });
  return { ...search, busy, ended, stop, more };
}
