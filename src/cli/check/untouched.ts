import type { DatasetRow } from "../../records/input.js";
import { WORKSPACE_METRIC } from "./probe.js";
import { NOTHING } from "./scripts.js";
import type { Subject } from "./subject.js";
import { failed, passed, skipped, type Verdict } from "./verdict.js";

/** No rollout starts after this long, so that a large task set leaves `check` quick. */
const BUDGET_MS = 30_000;
const AT_ONCE = 4;
const MAX_NAMED = 20;

/** Each task with a workspace has a verifier of its own, so a sample of two would say little about the others. */
export async function checkUntouched(subject: Subject, all: readonly DatasetRow[]): Promise<Verdict | undefined> {
  const { hidden_metrics, sources } = subject.info;
  const isGroup = Object.keys(sources).length > 0;
  const rows = all.filter(({ source }) => hidden_metrics.includes(WORKSPACE_METRIC + (isGroup ? source : "")));
  if (rows.length === 0) return undefined;
  const deadline = performance.now() + BUDGET_MS;
  const passing: string[] = [];
  let scored = 0;
  for (let at = 0; at < rows.length && performance.now() < deadline; at += AT_ONCE) {
    const groups = await Promise.all(rows.slice(at, at + AT_ONCE).map((row) => subject.run({ row, script: NOTHING })));
    for (const { example_id, source, reward, metrics } of groups.flat()) {
      if (reward === null) continue;
      scored++;
      // A shell task's `passed` is its verifier's alone, whatever else the rubric rewards.
      if ((metrics.passed ?? reward) < 0.5) continue;
      passing.push(`${JSON.stringify(example_id)}${source === null ? "" : ` of "${source}"`}`);
    }
  }
  const rest = scored < rows.length ? ` Of ${rows.length} tasks, ${scored} were scored; --all tries every one.` : "";
  if (scored === 0) return skipped("untouched", "No rollout was scored.");
  if (passing.length === 0) return passed("untouched", `No verifier passes an untouched workspace.${rest}`);
  const more = passing.length > MAX_NAMED ? ` and ${passing.length - MAX_NAMED} more` : "";
  const named = `${passing.length > 1 ? "the tasks" : "the task"} ${passing.slice(0, MAX_NAMED).join(", ")}${more}`;
  return failed("untouched", `Doing nothing passes ${named}.${rest}`);
}
