// Pins the files of a task whose row must keep the `input_hash` that earlier runs and manifests know it by.
import { isObject } from "../core/json.js";

/**
 * A row may have a function under this key that hashes its task's files as they are now. A symbol stays on a row that
 * is spread into another, and out of the row's JSON.
 */
export const HASH_FILES = Symbol.for("rollpool.hash-task-files");

/** The hash of each task's files, by `ID` or `SOURCE/ID`. */
export type TaskHashes = Record<string, string>;

const MAX_NAMED = 10;

export function filesHasherOf(row: unknown): (() => string) | undefined {
  const hasher: unknown = isObject(row) ? Reflect.get(row, HASH_FILES) : undefined;
  return typeof hasher === "function" ? () => String(hasher()) : undefined;
}

/** The tasks that both runs pin, and whose files differ. Release 0.1.0 pinned none. */
export function changedTasks(before: { task_hashes?: TaskHashes }, now: { task_hashes?: TaskHashes }): string[] {
  const known = new Map(Object.entries(before.task_hashes ?? {}));
  return Object.entries(now.task_hashes ?? {}).flatMap(([name, hash]) =>
    (known.get(name) ?? hash) === hash ? [] : name,
  );
}

/** Names tasks in a message, as in `the tasks "a", "b"`. */
export function describeTasks(names: readonly string[]): string {
  const shown = names.slice(0, MAX_NAMED).map((name) => JSON.stringify(name));
  const rest = names.length > shown.length ? ` and ${names.length - shown.length} more` : "";
  return `the ${names.length > 1 ? "tasks" : "task"} ${shown.join(", ")}${rest}`;
}
