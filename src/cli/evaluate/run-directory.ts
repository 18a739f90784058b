import { basename, join, resolve } from "node:path";
import { builtInNames } from "../../env/resolve.js";
import type { RunHeader } from "../../records/metadata.js";
import { explainOutdatedRun, findResumable, readRunHeader } from "../../store/resume.js";
import type { RunFlags } from "../flags/run.js";
import { log } from "../terminal.js";
import { UsageError } from "../usage-error.js";

export const OUTPUT_DIR = "outputs";

/** Checks the flags that choose a run's directory, and returns what picks it once the run is known. */
export function runLocator(flags: RunFlags): (header: RunHeader) => Promise<string> {
  const { outputDir, runDir, resume, acceptChanges } = flags;
  if (acceptChanges && resume === undefined) throw new UsageError("--accept-changes needs -R/--resume.");
  const named = typeof resume === "string" ? resume : undefined;
  if (named !== undefined && runDir !== undefined && resolve(named) !== resolve(runDir))
    throw new UsageError("-R/--resume and --run-dir name different folders. Give one of them.");
  if (named !== undefined && runDir === undefined && !readRunHeader(named))
    throw new UsageError(`-R/--resume: there is no run in ${named}. To resume or else start there, use -R --run-dir.`);
  const base = outputDir ?? OUTPUT_DIR;
  return async (header) => {
    const exact = named ?? runDir;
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

function folderName({ env_id, model, created_at, run_id }: RunHeader): string {
  // Resolved, so that "." and "./index.ts" are named for the folder.
  const env = basename(resolve(env_id).replace(/([\\/]index)?\.([cm]?[jt]s|toml|json)$/, ""));
  const time = created_at.slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  return [slug(env) || "env", slug(model ?? "") || "model", time, run_id.slice(-8)].join("--");
}

/** Safe as part of a file name on any system, and in a shell. */
function slug(name: string): string {
  return name
    .replace(/[^\w.]+/g, "-")
    .slice(-48)
    .replace(/^[-.]+|[-.]+$/g, "");
}
