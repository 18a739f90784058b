import { useEffect, useRef, useState } from "preact/hooks";
import type { Answers } from "../src/analysis/view/portable/shapes.js";
import { offlineRoutes, report } from "./offline.js";

const RETRY_MS = 2000;
const STILL_READING = 202;
/** These read whole runs. To leave the machine to a run that is going, they rest for longer than they took. */
const COSTLY = new Set<keyof Answers>(["batches", "compare", "moved", "causes", "columns", "breakdown", "leaderboard"]);
const REST_FACTOR = 4;

/** Even a finished run may be resumed. While no run changes, the server answers from memory. */
export const FOLLOWING = { againInMs: () => 1500 };

/** Asks until the server has read enough to answer. Aborting stops that reading too. */
export async function ask<Route extends keyof Answers>(
  route: Route,
  params: URLSearchParams,
  signal: AbortSignal,
  onProgress: (share: number) => void,
): Promise<Answers[Route]> {
  if (report) return offlineRoutes[route](params);
  for (;;) {
    const response = await fetch(`api/${route}?${params}`, { signal }).catch(() => {
      throw new Error('The server does not answer. Is "rollpool view" still running?');
    });
    const body = await response.json();
    if (!response.ok) throw new Error(body.message);
    if (response.status !== STILL_READING) return body;
    onProgress(body.share);
  }
}

export function problemOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

export interface Asked<Answer> {
  /** While `waiting`, that of the question before. */
  answer?: Answer;
  waiting: boolean;
  share?: number;
  problem?: string;
}

/** Keeps an answer up to date: `againInMs` says when to ask once more, and is read anew after each answer. */
export function useAnswer<Route extends keyof Answers>(
  route: Route,
  params: URLSearchParams,
  options: { version?: string; againInMs?: (answer: Answers[Route]) => number | undefined } = {},
): Asked<Answers[Route]> {
  const question = `${route}?${params}`;
  const [state, setState] = useState<Omit<Asked<Answers[Route]>, "waiting"> & { question?: string }>({});
  const latest = useRef(options);
  latest.current = options;
  useEffect(() => {
    const stop = new AbortController();
    const update: typeof setState = (next) => stop.signal.aborted || setState(next);
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      let delayMs: number | undefined = RETRY_MS;
      const began = performance.now();
      try {
        const answer = await ask(route, params, stop.signal, (share) => update((old) => ({ ...old, share })));
        update({ question, answer });
        delayMs = latest.current.againInMs?.(answer);
      } catch (thrown) {
        const problem = problemOf(thrown);
        update((old) => ({ question, problem, answer: old.question === question ? old.answer : undefined }));
      }
      if (delayMs === undefined || report || stop.signal.aborted) return;
      const restMs = COSTLY.has(route) ? REST_FACTOR * (performance.now() - began) : 0;
      timer = window.setTimeout(poll, Math.max(delayMs, restMs));
    };
    void poll();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [question, options.version]);
  const waiting = state.question !== question;
  return { ...state, waiting, problem: waiting ? undefined : state.problem };
}
