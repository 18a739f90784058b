import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { saveFailed, unreadable, writeAtomically } from "../../store/files.js";
import { readMatrix } from "../../store/matrix.js";
import { readRunHeader } from "../../store/resume.js";
import { breakdownOf } from "../breakdown/breakdown.js";
import { absentEntries } from "../leaderboard/notes.js";
import { leftOutFeeds, runDirsOf, runsBelow } from "../leaderboard/run-dirs.js";
import { markdownLeaderboard, markdownReport } from "../report/markdown.js";
import { counted } from "../report/text.js";
import { findRuns } from "./find-runs.js";
import { leaderboardPage, type PageOptions, runPage } from "./report-page.js";

interface Report {
  html: string;
  markdown: string;
  /** What the page says was left out or is amiss. */
  notices: string[];
}

/** Explains the common mistake of naming the folder that the runs are in, and not a run. */
function requireRun(dir: string): void {
  if (readRunHeader(dir)) return;
  const [first, ...others] = findRuns(dir).dirs.values();
  if (first !== undefined) {
    throw unreadable(dir, `is not a run, but holds ${counted(others.length + 1, "run")}. Name one, such as ${first}.`);
  }
}

export async function makeReport(dir: string, baseline: string | undefined, options: PageOptions): Promise<Report> {
  requireRun(dir);
  if (baseline !== undefined) requireRun(baseline);
  const { by } = options;
  // This comes first, since it refuses a column that the run does not have.
  const breakdown = by === undefined ? undefined : await breakdownOf(dir, by);
  const { html, runs, comparisons } = await runPage(dir, baseline, options);
  const [own, other] = runs;
  if (!own) throw new Error("A report has no run.");
  const { metadata, status, notices } = own.view;
  const [compared] = comparisons;
  const comparison = compared?.byColumn.find((one) => one.breakdown?.by === by) ?? compared?.comparison;
  return {
    html,
    markdown: markdownReport(metadata, comparison, status === "finished", {
      causes: own.causes,
      breakdown,
      batches: own.batches,
    }),
    notices: [...notices, ...(other?.view.notices.map((notice) => `Baseline: ${notice}`) ?? [])],
  };
}

/** Whether the paths ask for a leaderboard: there are several, or they hold several runs, or a matrix. */
export function isForLeaderboard(paths: readonly string[]): boolean {
  return paths.length > 1 || paths.some((path) => runsBelow(path).length > 1 || readMatrix(path) !== undefined);
}

export async function makeLeaderboardReport(paths: readonly string[], options: PageOptions): Promise<Report> {
  const absent = [...absentEntries(paths), ...leftOutFeeds(paths)];
  const { html, runs, boards } = await leaderboardPage(runDirsOf(paths), absent, options);
  const board = boards.find(({ breakdown }) => breakdown?.by === options.by);
  if (!board) throw new Error("A report has no leaderboard.");
  const notices = runs.flatMap(({ view }) => view.notices.map((notice) => `${view.name}: ${notice}`));
  return {
    html,
    markdown: markdownLeaderboard(board),
    notices: [...absent, ...notices],
  };
}

export async function saveReport(path: string, text: string): Promise<void> {
  try {
    mkdirSync(dirname(path), { recursive: true });
    await writeAtomically(path, (file) => file.write(Buffer.from(text)));
  } catch (thrown) {
    throw saveFailed(thrown, path);
  }
}
