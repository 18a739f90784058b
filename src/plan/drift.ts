import { RollpoolError } from "../core/errors.js";
import { VERSION } from "../core/version.js";
import { betweenReleases } from "../store/resume.js";
import { BUILT_IN_PREFIX, hashOfNamedFile } from "./files.js";
import type { Frozen } from "./schema.js";
import type { Task } from "./sources.js";

const MAX_LISTED = 10;
const FIRST_RELEASE = "0.1.0";

function listed(items: readonly string[]): string {
  return (
    items.slice(0, MAX_LISTED).join("; ") + (items.length > MAX_LISTED ? `; and ${items.length - MAX_LISTED} more` : "")
  );
}

function changeOf(frozenHash: string | undefined, currentHash: string | undefined): string {
  if (currentHash === undefined) return "is gone";
  return frozenHash === undefined ? "is new" : "has changed";
}

export function refuseDrift(changes: readonly string[]): void {
  if (changes.length === 0) return;
  throw new RollpoolError(
    "PLAN_DRIFT",
    `This is not what was frozen: ${listed(changes)}. Undo that, or freeze the plan again.`,
  );
}

/** Another version of rollpool is no drift by itself: only the files that the plan runs are compared. */
export function codeDrift({ files, versions }: Frozen, now: Record<string, string>, dir: string): string[] {
  if (versions.rollpool === FIRST_RELEASE && differsOnlyInReach(files, now, dir)) return [];
  const paths = new Set([...Object.keys(files), ...Object.keys(now)]);
  const changes = [...paths]
    .filter((path) => files[path] !== now[path])
    .map((path) => {
      if (path.startsWith(BUILT_IN_PREFIX)) return builtInChange(path, versions.rollpool);
      return `the file ${path} ${changeOf(files[path], now[path])}`;
    });
  return [...new Set(changes)];
}

/**
 * The first release followed fewer kinds of import, and also those in comments. So today an unchanged project may reach
 * more files than its manifest lists, or fewer. Both at once means that one file has taken another's place.
 */
function differsOnlyInReach(frozen: Record<string, string>, now: Record<string, string>, dir: string): boolean {
  const reachesMore = Object.keys(now).some((path) => !Object.hasOwn(frozen, path));
  const hashNow = (path: string): string | undefined =>
    now[path] ?? (reachesMore ? undefined : hashOfNamedFile(path, dir));
  return Object.entries(frozen).every(([path, hash]) => hashNow(path) === hash);
}

/** A user cannot edit a built-in's files, so the change is named by its folder and its releases. */
function builtInChange(path: string, frozenBy: string): string {
  const [name, ...rest] = path.slice(BUILT_IN_PREFIX.length).split("/");
  const subject = rest.length > 0 ? `the built-in "${name}"` : "code that the built-ins share";
  return `${subject} has changed ${betweenReleases(frozenBy, VERSION)} (the plan runs on the rollpool that froze it)`;
}

export function taskDrift(name: string, frozen: readonly Task[], now: readonly Task[]): string[] {
  // A manifest of release 0.1.0 pins no task's files.
  const pinsFiles = frozen.some(({ files_hash }) => files_hash !== undefined);
  const pinned = (tasks: readonly Task[]): [id: string, hash: string][] =>
    tasks.map(({ example_id, input_hash, files_hash }) => [
      JSON.stringify(example_id),
      pinsFiles ? `${input_hash} ${files_hash}` : input_hash,
    ]);
  const before = new Map(pinned(frozen));
  const after = new Map(pinned(now));
  const changes = [...new Set([...before.keys(), ...after.keys()])]
    .filter((id) => before.get(id) !== after.get(id))
    .map((id) => `task ${id} of "${name}" ${changeOf(before.get(id), after.get(id))}`);
  const same = JSON.stringify(pinned(frozen)) === JSON.stringify(pinned(now));
  return same || changes.length > 0 ? changes : [`the tasks of "${name}" are in another order`];
}

/** Refuses a held-out task that is also trained on. Tasks are compared by content, whatever their ids and sources. */
export function checkHeldOut(sources: readonly { name: string; heldOut: boolean; tasks: readonly Task[] }[]): void {
  const trained = new Map<string, string>();
  const nameOf = (source: string, { example_id }: Task): string => `task ${JSON.stringify(example_id)} of "${source}"`;
  for (const { name, heldOut, tasks } of sources) {
    if (heldOut) continue;
    for (const task of tasks) trained.set(task.input_hash, nameOf(name, task));
  }
  const shared = sources.flatMap(({ name, heldOut, tasks }) =>
    tasks
      .filter(({ input_hash }) => heldOut && trained.has(input_hash))
      .map((task) => `${nameOf(name, task)} is ${trained.get(task.input_hash)}`),
  );
  if (shared.length > 0) {
    throw new RollpoolError("INVALID_PLAN", `Held-out tasks are also trained on: ${listed(shared)}.`);
  }
}
