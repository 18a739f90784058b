import { isDeepStrictEqual } from "node:util";
import { isSameCode } from "../../records/env-files.js";
import type { RunHeader } from "../../records/metadata.js";
import { changedTasks, describeTasks } from "../../records/task-hashes.js";

/** These settings can change a reward although the policy is the same. The first list holds tables of values. */
const TABLE_SETTINGS = [
  ["arguments", "env_args"],
  ["sampling", "sampling_args"],
  ["other models", "models"],
] as const;
const SINGLE_SETTINGS = [
  ["environment seed", "env_seed"],
  ["token limit", "max_total_tokens"],
] as const;
const MAX_VALUE_LENGTH = 60;
const MAX_VALUES_SHOWN = 4;

/** Returns a sentence for each way in which the runs were not made alike. */
export function settingNotes(runs: readonly RunHeader[]): string[] {
  const notes: string[] = [];
  const ids = describeChanges(runs, (run) => run.env_id);
  const edited = runs.some((run, at) => !isSameCode(runs[at - 1] ?? run, run));
  // One file may be named by two paths, but a definition that came from no file has only its id.
  if (ids && (edited || runs[0]?.env_hash === null)) notes.push(`The runs are of different environments: ${ids}.`);
  else if (edited) notes.push("The environment's file changed between the runs.");
  const tasks = [...new Set(runs.flatMap((run, at) => changedTasks(runs[at - 1] ?? run, run)))];
  if (tasks.length > 0) notes.push(`The files of ${describeTasks(tasks)} changed between the runs.`);
  for (const [label, field] of TABLE_SETTINGS) {
    const names = new Set(runs.flatMap((run) => Object.keys(run[field])));
    const differing = [...names].flatMap((name) => {
      const values = describeChanges(runs, (run) => (Object.hasOwn(run[field], name) ? run[field][name] : undefined));
      return values ? `${name} is ${values}` : [];
    });
    if (differing.length > 0) notes.push(`The runs differ in ${label}: ${differing.join("; ")}.`);
  }
  for (const [label, field] of SINGLE_SETTINGS) {
    const values = describeChanges(runs, (run) => run[field] ?? undefined);
    if (values) notes.push(`The runs differ in ${label}: ${values}.`);
  }
  return notes;
}

/** As `settingNotes`, without the policy's own settings, which a leaderboard shows in its labels. */
export function environmentNotes(runs: readonly RunHeader[]): string[] {
  return settingNotes(runs.map((run) => ({ ...run, sampling_args: {}, max_total_tokens: null })));
}

/** Describes how a value changes from run to run. Returns undefined if it never does. */
function describeChanges(runs: readonly RunHeader[], read: (run: RunHeader) => unknown): string | undefined {
  const values = runs.map(read);
  const changes = values.filter((value, at) => at === 0 || !isDeepStrictEqual(value, values[at - 1]));
  if (changes.length < 2) return undefined;
  if (changes.length > MAX_VALUES_SHOWN) return `${shown(changes[0])}, then ${changes.length - 1} changes`;
  return changes.map(shown).join(", then ");
}

function shown(value: unknown): string {
  const characters = [...(JSON.stringify(value) ?? "unset")];
  return characters.slice(0, MAX_VALUE_LENGTH).join("") + (characters.length > MAX_VALUE_LENGTH ? "…" : "");
}
