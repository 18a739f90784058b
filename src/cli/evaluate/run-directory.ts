import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { builtInNames } from "../../env/resolve.js";
import type { RunHeader } from "../../records/metadata.js";
import { holdsFeed } from "../../store/feed/continuing.js";
import { MATRIX, slug } from "../../store/matrix.js";
import { explainOutdatedRun, findResumable, readRunHeader } from "../../store/resume.js";
import type { RunFlags } from "../flags/run.js";
import { log } from "../terminal.js";
import { UsageError } from "../usage-error.js";

export const OUTPUT_DIR = "outputs";

/** The folder that -R or --run-dir names, if any. */
export function namedFolder({ runDir, resume, acceptChanges }: RunFlags): string | undefined {
  if (acceptChanges && resume === undefined) throw new UsageError("--accept-changes needs -R/--resume.");
  const named = typeof resume === "string" ? resume : undefined;
  if (named !== undefined && runDir !== undefined && resolve(named) !== resolve(runDir))
    throw new UsageError("-R/--resume and --run-dir name different folders. Give one of them.");
  return named ?? runDir;
}

/** Checks the flags that choose a run's directory, and returns what picks it once the run is known. */
export function runLocator(flags: RunFlags): (header: RunHeader) => Promise<string> {
  const { outputDir, runDir, resume, acceptChanges } = flags;
  const exact = namedFolder(flags);
  if (exact !== undefined && existsSync(join(exact, MATRIX)))
    throw new UsageError(`${exact} holds a matrix. Name its entries with --matrix, or choose another folder.`);
  if (exact !== undefined && runDir === undefined && !readRunHeader(exact))
    throw new UsageError(`-R/--resume: there is no run in ${exact}. To resume or else start there, use -R --run-dir.`);
  if (exact !== undefined && holdsFeed(exact))
    throw new UsageError(`${exact} is a feed's record, which only batches() resumes. Choose another folder.`);
  const base = outputDir ?? OUTPUT_DIR;
  return async (header) => {
    if (exact !== undefined) return exact;
    const found = resume ? await findResumable(base, header, acceptChanges) : undefined;
    if (resume && found === undefined) log(whyAfresh(base, header));
    return found ?? join(base, folderName(header));
  };
}

function whyAfresh(base: string, header: RunHeader): string {
  const outdated = explainOutdatedRun(base, { header, builtIn: builtInNames().includes(header.env_id) });
  if (outdated !== undefined) return `${outdated} This one starts afresh.`;
  return `No unfinished run in ${base} matches, so this one starts afresh.`;
}

export function folderName({ env_id, model, created_at, run_id }: RunHeader): string {
  // Resolved, so that "." and "./index.ts" are named for the folder.
  const env = basename(resolve(env_id).replace(/([\\/]index)?\.([cm]?[jt]s|toml|json)$/, ""));
  const time = created_at.slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  return [slug(env) || "env", slug(model ?? "") || "model", time, run_id.slice(-8)].join("--");
}
