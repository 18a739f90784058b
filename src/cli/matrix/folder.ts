// Chooses, locks and records the folder of a matrix.
import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { cancelled } from "../../core/errors.js";
import { isLocked, lockDirectory } from "../../core/file-lock.js";
import type { RunHeader } from "../../records/metadata.js";
import { saveFailed } from "../../store/files.js";
import { emptyMatrix, entryDirs, MATRIX, readMatrix, withEntries, writeMatrix } from "../../store/matrix.js";
import { isResumeOf, isUnfinished, namesIn, readRunHeader } from "../../store/resume.js";
import { folderName, namedFolder, OUTPUT_DIR } from "../evaluate/run-directory.js";
import type { RunFlags } from "../flags/run.js";
import { log } from "../terminal.js";
import { UsageError } from "../usage-error.js";

export interface MatrixFolder {
  dir: string;
  /** The run directory of each entry, by its name. */
  entryDirs: Map<string, string>;
  /** Unlocks the folder, and removes it if no entry has saved anything. Returns whether it is still there. */
  close(): boolean;
}

/** The header of each entry that could be started, by its name. There is at least one. */
export type Headers = ReadonlyMap<string, RunHeader>;

/** Checks the flags that choose the folder, and returns what opens it once the entries' runs are known. */
export function matrixLocator(
  flags: RunFlags,
  names: readonly string[],
): (headers: Headers, signal: AbortSignal) => Promise<MatrixFolder> {
  const exact = namedFolder(flags);
  if (exact !== undefined) checkNamedFolder(exact, flags);
  const base = flags.outputDir ?? OUTPUT_DIR;
  return async (headers, signal) => {
    const [first] = headers.values();
    if (!first || signal.aborted) throw cancelled();
    let dir = exact;
    if (dir === undefined && flags.resume) {
      dir = await findResumable(base, names, headers, flags.acceptChanges);
      if (dir === undefined) log(`No unfinished matrix in ${base} matches, so this one starts afresh.`);
    }
    return open(resolve(dir ?? join(base, folderName({ ...first, model: "matrix" }))), first.env_id, names, signal);
  };
}

function checkNamedFolder(dir: string, { resume, runDir }: RunFlags): void {
  if (readRunHeader(dir)) throw new UsageError(`${dir} holds a single run. A matrix needs a folder of its own.`);
  const holdsMatrix = readMatrix(dir) !== undefined;
  if (holdsMatrix && resume === undefined)
    throw new UsageError(`${dir} already holds a matrix. Add -R to resume it, or choose another --run-dir.`);
  if (!holdsMatrix && runDir === undefined)
    throw new UsageError(`-R/--resume: there is no matrix in ${dir}. To resume or else start there, use -R --run-dir.`);
}

async function open(dir: string, envId: string, names: readonly string[], signal: AbortSignal): Promise<MatrixFolder> {
  let unlock = (): void => {};
  try {
    const wasCreated = mkdirSync(dir, { recursive: true }) !== undefined;
    unlock = await lockDirectory(dir, signal);
    const record = withEntries(readMatrix(dir) ?? emptyMatrix(envId), names);
    await writeMatrix(dir, record);
    const dirs = entryDirs(dir, record);
    const close = (): boolean => {
      unlock();
      if ([...dirs.values()].some((entryDir) => existsSync(entryDir))) return true;
      rmSync(join(dir, MATRIX), { force: true });
      if (wasCreated && readdirSync(dir).length === 0) rmdirSync(dir);
      return false;
    };
    return { dir, entryDirs: dirs, close };
  } catch (thrown) {
    unlock();
    throw saveFailed(thrown, dir);
  }
}

/** The newest matrix under `base` that has these entries, is not being written, and has work left for one of them. */
async function findResumable(
  base: string,
  names: readonly string[],
  headers: Headers,
  acceptChanges = false,
): Promise<string | undefined> {
  const found: { dir: string; createdAt: string }[] = [];
  for (const dir of namesIn(base).map((name) => join(base, name))) {
    try {
      const record = readMatrix(dir);
      if (record && canResume(entryDirs(dir, record), names, headers, acceptChanges))
        found.push({ dir, createdAt: record.created_at });
    } catch {
      // The folder is damaged or is of a later release, so it cannot be resumed.
    }
  }
  for (const { dir } of found.sort((a, b) => b.createdAt.localeCompare(a.createdAt))) {
    if (!(await isLocked(dir))) return dir;
  }
  return undefined;
}

function canResume(
  dirs: ReadonlyMap<string, string>,
  names: readonly string[],
  headers: Headers,
  acceptChanges: boolean,
): boolean {
  const entryDirsInUse = names.flatMap((name) => dirs.get(name) ?? []);
  if (entryDirsInUse.length < names.length || !entryDirsInUse.some(isUnfinished)) return false;
  const matches = [...dirs].flatMap(([name, dir]) => {
    const saved = readRunHeader(dir);
    const wanted = headers.get(name);
    return saved && wanted ? [isResumeOf(saved, wanted, acceptChanges)] : [];
  });
  return matches.length > 0 && matches.every(Boolean);
}
