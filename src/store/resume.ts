import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { RollpoolError } from "../core/errors.js";
import { canonicalJson } from "../core/json.js";
import { metadataSchema, type RunHeader, runHeaderSchema } from "../records/metadata.js";
import { JOURNAL, METADATA, RUN_HEADER, readRecord, saveFailed, unreadable } from "./files.js";
import { isLocked } from "./lock.js";

/** What must stay the same for two parts to be one run. The server's URL, keys, limits and the pool may change. */
const MUST_MATCH = {
  method: "the method",
  rescored_from: "the run that is rescored",
  env_hash: "the environment's file",
  env_args: "the environment's arguments",
  model: "the model",
  model_revision: "the model's revision",
  shard: "the shard",
  scripted_policy: "the use of a scripted policy",
  models: "the other models",
  sampling_args: "the sampling arguments",
  selection: "the selection",
  num_examples: "the selection's number of examples",
  rollouts_per_example: "the group size (rollouts per example)",
  env_seed: "the environment's seed",
  max_total_tokens: "the token budget",
  return_tokens: "the return of tokens",
  state_columns: "the state columns",
  dataset_fingerprint: "the dataset's rows",
  // Where groups differ in size, nothing else shows that each input is now repeated more or less often.
  num_rollouts: "the number of rollouts",
} satisfies Partial<Record<keyof RunHeader, string>>;

/** Each difference, in words. */
export function differences(saved: RunHeader, wanted: RunHeader): string[] {
  const textOf = (header: RunHeader, key: string): string => {
    const value: unknown = Reflect.get(header, key);
    return canonicalJson(Array.isArray(value) ? value.toSorted() : value);
  };
  const changed = Object.entries(MUST_MATCH).filter(([key]) => textOf(saved, key) !== textOf(wanted, key));
  // Other rows follow from another selection, and are then no news.
  const reselected = changed.some(([key]) => key === "selection");
  return changed
    .filter(([key]) => !(reselected && key === "dataset_fingerprint"))
    .filter(([key]) => key !== "num_rollouts" || changed.length === 1)
    .map(([key, name]) => {
      const change = `${name} (was ${textOf(saved, key).slice(0, 300)}, now ${textOf(wanted, key).slice(0, 300)})`;
      return key === "env_hash" ? explainCodeChange(saved, wanted, change) : change;
    });
}

/** Two builds from source can have one version number and different code. */
export function betweenReleases(earlier: string, later: string): string {
  return earlier === later ? `between two builds of rollpool ${later}` : `between rollpool ${earlier} and ${later}`;
}

/** Hashes mean nothing to a user who has only upgraded rollpool, so the releases are named. */
function explainCodeChange(saved: RunHeader, wanted: RunHeader, change: string): string {
  const between = betweenReleases(saved.versions.rollpool, wanted.versions.rollpool);
  if (builtInHasChanged(saved, wanted))
    return `the built-in "${saved.env_id}" has changed ${between} (only the rollpool that began the run can finish it)`;
  // The hash of a plan or a group also covers the environments in it.
  const upgraded = saved.versions.rollpool !== wanted.versions.rollpool && saved.env_id === wanted.env_id;
  return upgraded ? `${change}, or a built-in that it uses has changed ${between}` : change;
}

function builtInHasChanged(saved: RunHeader, wanted: RunHeader): boolean {
  if (saved.env_id !== wanted.env_id || saved.env_hash === wanted.env_hash) return false;
  // A definition that came from no file has its kind as its id, which may also be the name of a built-in.
  if (saved.env_hash === null || wanted.env_hash === null) return false;
  return /^[\w-]+$/.test(saved.env_id) && existsSync(new URL(`../catalog/${saved.env_id}/index.js`, import.meta.url));
}

/** A finished run holds it twice, and either copy serves. */
export function readRunHeader(dir: string): RunHeader | undefined {
  const fromMetadata = (): RunHeader | undefined => readRecord(join(dir, METADATA), runHeaderSchema);
  try {
    return readRecord(join(dir, RUN_HEADER), runHeaderSchema) ?? fromMetadata();
  } catch (thrown) {
    const copy = fromMetadata();
    if (copy) return copy;
    throw thrown;
  }
}

export function requireRunHeader(dir: string): RunHeader {
  const header = readRunHeader(dir);
  if (!header) throw unreadable(dir, `is not a run directory: it has no ${METADATA} and no ${RUN_HEADER}.`);
  // Readers size their tables by it.
  const groups = header.num_examples;
  if (groups === groups >>> 0 && groups <= header.num_rollouts) return header;
  throw unreadable(dir, `is damaged: its num_examples is ${groups}, of ${header.num_rollouts} rollouts.`);
}

/**
 * The newest run directly under `base` that matches, is not being written, and has missing or failed groups.
 * If the newest run with these settings is unfinished and its built-in has since changed, this throws,
 * because starting afresh would pay for its model calls again without saying why.
 */
export async function findResumable(base: string, wanted: RunHeader): Promise<string | undefined> {
  const runs = runsLike(base, wanted);
  for (const { dir, saved, unfinished } of runs)
    if (unfinished && !builtInHasChanged(saved, wanted) && !(await isLocked(dir))) return dir;
  const [newest] = runs;
  if (!newest?.unfinished || !builtInHasChanged(newest.saved, wanted)) return undefined;
  const reason = differences(newest.saved, wanted).join("; ");
  throw new RollpoolError(
    "RUN_MISMATCH",
    `The run in ${newest.dir} cannot be resumed, because ${reason}. To start a new run, run this without resuming.`,
  );
}

interface FoundRun {
  dir: string;
  saved: RunHeader;
  unfinished: boolean;
}

/** The runs that match, or would if their built-in had not changed, from the newest to the oldest. */
function runsLike(base: string, wanted: RunHeader): FoundRun[] {
  const runs: FoundRun[] = [];
  for (const name of namesIn(base)) {
    const dir = join(base, name);
    try {
      const saved = readRunHeader(dir);
      if (!saved) continue;
      // A changed built-in may also build other rows.
      const { env_hash, dataset_fingerprint } = builtInHasChanged(saved, wanted) ? wanted : saved;
      if (differences({ ...saved, env_hash, dataset_fingerprint }, wanted).length > 0) continue;
      const unfinished =
        existsSync(join(dir, JOURNAL)) || readRecord(join(dir, METADATA), metadataSchema)?.num_errors !== 0;
      runs.push({ dir, saved, unfinished });
    } catch {
      // Not a run that this release can resume.
    }
  }
  return runs.sort((a, b) => b.saved.created_at.localeCompare(a.saved.created_at));
}

function namesIn(base: string): string[] {
  try {
    return existsSync(base) ? readdirSync(base) : [];
  } catch (thrown) {
    throw saveFailed(thrown, base);
  }
}
