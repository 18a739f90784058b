import { isDeepStrictEqual } from "node:util";
import type { RunHeader } from "../../records/metadata.js";

/** What changes a reward without a change of policy. */
const SETTINGS = [
  ["arguments", "env_args"],
  ["sampling", "sampling_args"],
  ["other models", "models"],
] as const;
const VALUES = [
  ["environment seed", "env_seed"],
  ["token limit", "max_total_tokens"],
] as const;
const MAX_VALUE_LENGTH = 60;

/** A sentence for each way in which the runs were not made alike. */
export function settingNotes(runs: readonly RunHeader[]): string[] {
  const valuesOf = (read: (run: RunHeader) => unknown): string | undefined => {
    const values = runs.map(read);
    const changes = values.filter((value, at) => at === 0 || !isDeepStrictEqual(value, values[at - 1]));
    if (changes.length < 2) return undefined;
    return changes.length > 4
      ? `${shown(changes[0])}, then ${changes.length - 1} changes`
      : changes.map(shown).join(", then ");
  };
  const notes: string[] = [];
  const ids = valuesOf((run) => run.env_id);
  const edited = valuesOf((run) => run.env_hash) !== undefined;
  // One file may be named by two paths, but a definition that came from no file has only its id.
  if (ids && (edited || runs[0]?.env_hash === null)) notes.push(`The runs are of different environments: ${ids}.`);
  else if (edited) notes.push("The environment's file changed between the runs.");
  for (const [label, field] of SETTINGS) {
    const names = new Set(runs.flatMap((run) => Object.keys(run[field])));
    const differing = [...names].flatMap((name) => {
      const values = valuesOf((run) => (Object.hasOwn(run[field], name) ? run[field][name] : undefined));
      return values ? `${name} is ${values}` : [];
    });
    if (differing.length > 0) notes.push(`The runs differ in ${label}: ${differing.join("; ")}.`);
  }
  for (const [label, field] of VALUES) {
    const values = valuesOf((run) => run[field] ?? undefined);
    if (values) notes.push(`The runs differ in ${label}: ${values}.`);
  }
  return notes;
}

function shown(value: unknown): string {
  const characters = [...(JSON.stringify(value) ?? "unset")];
  return characters.slice(0, MAX_VALUE_LENGTH).join("") + (characters.length > MAX_VALUE_LENGTH ? "…" : "");
}
