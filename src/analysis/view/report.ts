import { mkdirSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { saveFailed, unreadable, writeAtomically } from "../../store/files.js";
import { readRunHeader } from "../../store/resume.js";
import { compareRuns } from "../compare/compare.js";
import { failureCauses } from "../report/failures.js";
import { markdownReport } from "../report/markdown.js";
import { count, counted } from "../report/text.js";
import { pageDocument } from "./document.js";
import { findRuns } from "./find-runs.js";
import { MovedList } from "./moved-list.js";
import type { Embedded } from "./portable/shapes.js";
import { listed, RunReader } from "./run-reader.js";
import { type Budget, sampleOf } from "./sample.js";

/** This keeps a report small enough to attach to a message, and to open at once. */
const MAX_BYTES = 20 * 2 ** 20;
/** A report lists this many examples that got worse, and as many that got better. */
const MAX_MOVED = 5000;

interface Report {
  html: string;
  markdown: string;
  /** What the page says was left out or is amiss. */
  notices: string[];
}

async function embed(reader: RunReader, wanted: number[], budget: Budget): Promise<Embedded["runs"][number]> {
  const { rollouts, total } = reader.use(({ rolloutSource }) => {
    rolloutSource.advance(Number.POSITIVE_INFINITY);
    return sampleOf(rolloutSource, wanted, budget);
  });
  const view = await reader.view(Number.POSITIVE_INFINITY);
  const { metadata } = view;
  const chosen = new Intl.ListFormat("en").format([
    ...(wanted.length > 0 ? ["the examples that moved most"] : []),
    ...(metadata.num_errors > 0 ? ["some failures"] : []),
    "an even spread over the run",
  ]);
  const notices = [
    ...view.notices,
    view.status !== "finished" &&
      `The run was not finished: it had saved ${count(metadata.num_rollouts)} of ${counted(view.num_planned, "rollout")}.`,
    rollouts.length < total &&
      `This file holds ${count(rollouts.length)} of ${counted(total, "rollout")}, in whole groups${rollouts.length > 0 ? `: ${chosen}` : ""}. The summary covers them all; the table, search and timeline cover only these. "rollpool view" shows every one.`,
    (metadata.return_tokens || Boolean(metadata.sampling_args.logprobs)) && "Token ids and logprobs are left out.",
  ].filter((notice) => notice !== false);
  // A report is for sharing, so it does not say where the run is kept.
  const rescored_from = metadata.rescored_from && { ...metadata.rescored_from, path: "" };
  return { view: { ...view, notices, metadata: { ...metadata, path_to_save: null, rescored_from } }, rollouts };
}

/** Explains the common mistake of naming the folder that the runs are in, and not a run. */
function requireRun(dir: string): void {
  if (readRunHeader(dir)) return;
  const [first, ...others] = findRuns(dir).dirs.values();
  if (first !== undefined) {
    throw unreadable(dir, `is not a run, but holds ${counted(others.length + 1, "run")}. Name one, such as ${first}.`);
  }
}

export async function makeReport(dir: string, baseline: string | undefined, maxRollouts: number): Promise<Report> {
  requireRun(dir);
  const name = basename(resolve(dir));
  const readers = [new RunReader(name, dir)];
  if (baseline !== undefined) {
    requireRun(baseline);
    const other = basename(resolve(baseline));
    readers.push(new RunReader(other === name ? `${other} (baseline)` : other, baseline));
  }
  const compared = baseline === undefined ? null : await compareRuns(baseline, dir);
  const moved = baseline === undefined ? [] : await (await MovedList.read(baseline, dir)).largest(MAX_MOVED);
  const budget = { rollouts: maxRollouts, bytes: MAX_BYTES / readers.length };
  const runs: Embedded["runs"] = [];
  for (const reader of readers) {
    // The largest moves in both directions come first, and then the other losses.
    const wanted = [...(compared?.moved ?? []), ...moved].map(({ a, b }) => (runs.length === 0 ? b : a).group);
    runs.push(await embed(reader, wanted, budget));
  }
  const [own, other] = runs.map(({ view }) => view);
  if (!own) throw new Error("A report has no run.");
  const comparison = compared && {
    ...compared,
    a: { ...compared.a, dir: other?.name ?? "" },
    b: { ...compared.b, dir: own.name },
  };
  const list = { folder: "", runs: runs.map(({ view }) => listed(view)), unreadable: [], notices: [] };
  return {
    html: pageDocument({ list, runs, comparison, moved }).html,
    markdown: markdownReport(own.metadata, comparison ?? undefined, own.status === "finished", {
      causes: await failureCauses(dir),
    }),
    notices: [...own.notices, ...(other?.notices.map((notice) => `Baseline: ${notice}`) ?? [])],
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
