// JUnit XML has no standard. This keeps to the schema of Jenkins' xUnit plugin, and to what GitLab's parser reads.

import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { RolloutResult } from "../../../records/result.js";
import { saveFailed, writeAtomically } from "../../files.js";
import { readVerdicts } from "../../gates.js";
import { loadRun, type SavedRun } from "../../load-run.js";
import { hasLabelSources } from "../../statistics/label-sources.js";
import { type Exported, requireNew } from "../export.js";
import { Suites } from "./suites.js";
import { gateCase, rolloutCase, unfinishedCase } from "./test-case.js";

interface NamedRun {
  run: SavedRun;
  dir: string;
  name: string | undefined;
}

/**
 * Writes a suite for each source of each run, with a test case for each rollout, and a suite of the run's gates. With
 * several runs, each has a name. `unstarted` names those that should be among them, and have saved nothing.
 */
export async function exportJunit(
  dirs: readonly { dir: string; name?: string }[],
  path: string,
  unstarted: readonly string[] = [],
): Promise<Exported> {
  const runs: NamedRun[] = [];
  for (const { dir, name } of dirs) runs.push({ run: await loadRun(dir), dir, name });
  requireNew([path]);
  let total = 0;
  try {
    mkdirSync(dirname(path), { recursive: true });
    await writeAtomically(path, async (file) => {
      const suites = new Suites(file);
      for (const named of runs) {
        addGates(suites, named);
        total += await addRun(suites, named.run, named.name);
      }
      for (const name of unstarted) suites.add(name, unfinishedCase(name));
      suites.end();
    });
  } catch (thrown) {
    throw saveFailed(thrown, path);
  }
  return { written: total, total, finished: unstarted.length === 0 && runs.every(({ run }) => run.finished) };
}

/** The verdicts of a run that is being resumed are about its earlier results. */
function addGates(suites: Suites, { run, dir, name }: NamedRun): void {
  if (!run.finished) return;
  const suite = name === undefined ? "gates" : `${name}: gates`;
  for (const verdict of readVerdicts(dir, run.metadata.run_id)) suites.add(suite, gateCase(suite, verdict));
}

/** Returns how many rollouts it added. */
async function addRun(suites: Suites, run: SavedRun, runName: string | undefined): Promise<number> {
  const { env_id, pass_threshold, rollouts_per_example } = run.metadata;
  const hasSuites = !hasLabelSources(run.metadata);
  const suiteOf = (source: string | null): string => {
    const own = (hasSuites ? source : null) ?? env_id;
    return runName === undefined ? own : `${runName}: ${own}`;
  };
  // GitLab keeps only one of the cases that share a class and a name.
  const uses = new Map<string, number>();
  let count = 0;
  for await (const result of run) {
    const classname = suiteOf(result.source);
    const plain = caseName(result, rollouts_per_example !== 1);
    const key = JSON.stringify([classname, plain]);
    const use = (uses.get(key) ?? 0) + 1;
    uses.set(key, use);
    const name = use > 1 ? `${plain} (${use})` : plain;
    suites.add(classname, rolloutCase({ classname, name }, result, pass_threshold));
    count++;
  }
  if (!run.finished) suites.add(suiteOf(null), unfinishedCase(suiteOf(null)));
  return count;
}

/** The name stays the same from run to run, so that a CI server can follow an example. */
function caseName({ task, example_id, rollout_index }: RolloutResult, hasGroups: boolean): string {
  return `${task === null ? "" : `${task}: `}example ${example_id}${hasGroups ? `, rollout ${rollout_index}` : ""}`;
}
