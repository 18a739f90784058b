import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isLocked } from "../core/file-lock.js";
import { canonicalJson } from "../core/json.js";
import { changedFiles, describeFiles, isSameCode } from "../records/env-files.js";
import { metadataSchema, type RunHeader, runHeaderSchema } from "../records/metadata.js";
import { changedTasks, describeTasks } from "../records/task-hashes.js";
import { changedHiddenValues, withChangesAccepted } from "./changes.js";
import { JOURNAL, METADATA, RUN_HEADER, readRecord, saveFailed, unreadable } from "./files.js";

/** The settings that a resumed run must keep, with their names in messages. URLs, keys, limits and the pool may change. */
const MUST_MATCH = {
  method: "the method",
  rescored_from: "the run that is rescored",
  env_hash: "the environment's file",
  env_args: "the environment's arguments",
  model: "the model",
  model_revision: "the model's revision",
  provider: "the provider",
  shard: "the shard",
  scripted_policy: "the use of a scripted policy",
  models: "the other models",
  model_providers: "the other models' providers",
  sampling_args: "the sampling arguments",
  selection: "the selection",
  row_filter: "the choice of rows",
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

/** The run that a caller wants to write. */
export interface WantedRun {
  header: RunHeader;
  /** Whether its environment is a built-in. A user cannot undo a change to one, so it is explained in other words. */
  builtIn: boolean;
  /** Whether a resume goes on, and records it, if the environment's code or a hidden value has changed. */
  acceptChanges?: boolean;
}

const MAX_VALUE_LENGTH = 300;

/** Describes each setting that keeps two headers from being of one run. */
export function differences(saved: RunHeader, wanted: RunHeader, builtIn = false): string[] {
  if ((saved.method === "batches") !== (wanted.method === "batches")) {
    const was = saved.method === "batches" ? "a feed's record, which only batches() resumes" : "not a feed's record";
    return [`the method (it is ${was})`];
  }
  const changed = Object.entries(MUST_MATCH).filter(([key]) =>
    key === "env_hash" ? !isSameCode(saved, wanted) : settingText(saved, key) !== settingText(wanted, key),
  );
  // A difference that only follows from another one is left out: of the rows, or of the number of rollouts.
  const selectionChanged = changed.some(([key]) => key === "selection" || key === "row_filter");
  const described = changed
    .filter(([key]) => !(selectionChanged && key === "dataset_fingerprint"))
    .filter(([key]) => key !== "num_rollouts" || changed.length === 1)
    .map(([key, name]) => {
      const was = settingText(saved, key).slice(0, MAX_VALUE_LENGTH);
      const now = settingText(wanted, key).slice(0, MAX_VALUE_LENGTH);
      const change = `${name} (was ${was}, now ${now})`;
      return key === "env_hash" ? explainCodeChange(saved, { header: wanted, builtIn }, change) : change;
    });
  const tasks = changedTasks(saved, wanted);
  if (tasks.length > 0) described.push(`the files of ${describeTasks(tasks)}`);
  const hidden = changedHiddenValues(saved, wanted);
  if (hidden.length > 0) described.push(`the hidden value of ${hidden.map((name) => `"${name}"`).join(" or ")}`);
  return described;
}

/** The order of a list, such as the state columns, does not count. */
function settingText(header: RunHeader, key: string): string {
  const value: unknown = Reflect.get(header, key);
  return canonicalJson(Array.isArray(value) ? value.toSorted() : value);
}

/** Two builds from source can have one version number and different code. */
export function betweenReleases(earlier: string, later: string): string {
  return earlier === later ? `between two builds of rollpool ${later}` : `between rollpool ${earlier} and ${later}`;
}

/** Hashes mean nothing to a user who has only upgraded rollpool, so the releases are named. */
function explainCodeChange(saved: RunHeader, wanted: WantedRun, change: string): string {
  const { versions, env_id } = wanted.header;
  const between = betweenReleases(saved.versions.rollpool, versions.rollpool);
  if (builtInHasChanged(saved, wanted)) {
    return `the built-in "${env_id}" has changed ${between} (only the rollpool that began the run can finish it)`;
  }
  const files = changedFiles(saved, wanted.header);
  if (files.length > 0 && files.every(({ kind }) => kind !== "built_in")) return describeFiles(files);
  // The hash of a plan or a group also covers the environments in it.
  const upgraded = saved.versions.rollpool !== versions.rollpool && saved.env_id === env_id;
  return upgraded ? `${change}, or a built-in that it uses has changed ${between}` : change;
}

function builtInHasChanged(saved: RunHeader, { header, builtIn }: WantedRun): boolean {
  // A definition that came from no file has no hash. Its id is its kind, which may also be the name of a built-in.
  if (!builtIn || saved.env_hash === null || header.env_hash === null) return false;
  return saved.env_id === header.env_id && saved.env_hash !== header.env_hash;
}

/** A finished run has its header both in run.json and in metadata.json, so either file may be lost or damaged. */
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

/** A matrix's folder is easily given for one of its runs. */
function adviceToNameRun(dir: string): string {
  try {
    const inner = readdirSync(dir).find((name) => existsSync(join(dir, name, RUN_HEADER)));
    return inner === undefined ? "" : ` Name one of the runs in it, such as ${join(dir, inner)}.`;
  } catch {
    return "";
  }
}

export function requireRunHeader(dir: string): RunHeader {
  const header = readRunHeader(dir);
  if (!header) {
    const problem = `is not a run directory: it has no ${METADATA} and no ${RUN_HEADER}.`;
    throw unreadable(dir, problem + adviceToNameRun(dir));
  }
  // Readers allocate arrays of this length, so a damaged number must not reach them.
  const groups = header.num_examples;
  const isArrayLength = groups === groups >>> 0;
  if (isArrayLength && groups <= header.num_rollouts) return header;
  throw unreadable(dir, `is damaged: its num_examples is ${groups}, of ${header.num_rollouts} rollouts.`);
}

/**
 * The newest run directly under `base` that matches, is not being written, and has missing or failed groups. Failing
 * that, it is one that differs only in an imported file or a hidden value. Those are easily changed unawares, so that
 * run is refused with the reason, and not paid for again.
 */
export async function findResumable(
  base: string,
  wanted: RunHeader,
  acceptChanges = false,
): Promise<string | undefined> {
  const runs = runsLike(base, { header: wanted, builtIn: false }).filter(({ unfinished }) => unfinished);
  const matching = runs.filter(({ saved }) => differences(saved, wanted).length === 0);
  const changed = runs.filter(({ saved }) => acceptChanges || saved.env_hash === wanted.env_hash);
  for (const { dir } of [...matching, ...changed]) {
    if (!(await isLocked(dir))) return dir;
  }
  return undefined;
}

/**
 * Says why the newest run with these settings cannot be resumed, if it is unfinished and its code has changed.
 * Starting afresh pays for its model calls again, which a user should be told the reason for.
 */
export function explainOutdatedRun(base: string, wanted: WantedRun): string | undefined {
  const [newest] = runsLike(base, wanted);
  if (!newest?.unfinished || isSameCode(newest.saved, wanted.header)) return undefined;
  const reason = differences(newest.saved, wanted.header, wanted.builtIn).join("; ");
  return `The run in ${newest.dir} cannot be resumed, because ${reason}.`;
}

interface FoundRun {
  dir: string;
  saved: RunHeader;
  unfinished: boolean;
}

/** The runs that match, or would if their code and hidden values had not changed, from the newest to the oldest. */
function runsLike(base: string, wanted: WantedRun): FoundRun[] {
  const runs: FoundRun[] = [];
  for (const name of namesIn(base)) {
    const dir = join(base, name);
    try {
      const saved = readRunHeader(dir);
      if (!saved) continue;
      // A changed built-in may also build other rows.
      const { env_hash, env_files, dataset_fingerprint } = builtInHasChanged(saved, wanted) ? wanted.header : saved;
      // Two environments may well share their rows and settings, and neither is then an edit of the other.
      if (saved.env_id !== wanted.header.env_id && !isSameCode(saved, wanted.header)) continue;
      const updated = withChangesAccepted({ ...saved, env_hash, env_files, dataset_fingerprint }, wanted.header);
      if (differences(updated, wanted.header).length > 0) continue;
      runs.push({ dir, saved, unfinished: isUnfinished(dir) });
    } catch {
      // The folder is damaged or is of a later release, so it cannot be resumed.
    }
  }
  return runs.sort((a, b) => b.saved.created_at.localeCompare(a.saved.created_at));
}

/** Whether a resume would have anything to run: the folder has missing or failed groups, or no run at all. */
export function isUnfinished(dir: string): boolean {
  return existsSync(join(dir, JOURNAL)) || readRecord(join(dir, METADATA), metadataSchema)?.num_errors !== 0;
}

/** Whether `wanted` is meant to continue `saved`. As in `findResumable`, resuming may still refuse a small change. */
export function isResumeOf(saved: RunHeader, wanted: RunHeader, acceptChanges: boolean): boolean {
  if (differences(saved, wanted).length === 0) return true;
  if (saved.env_id !== wanted.env_id || !(acceptChanges || saved.env_hash === wanted.env_hash)) return false;
  return differences(withChangesAccepted(saved, wanted), wanted).length === 0;
}

export function namesIn(base: string): string[] {
  try {
    return existsSync(base) ? readdirSync(base) : [];
  } catch (thrown) {
    throw saveFailed(thrown, base);
  }
}
