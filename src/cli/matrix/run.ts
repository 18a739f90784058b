// Runs the entries of a matrix side by side. Each is an ordinary run, with its own slots, rate and budget.
import { cancelled, messageOf, RollpoolError } from "../../core/errors.js";
import { dollars } from "../../cost/dollars.js";
import type { Progress } from "../../run/options.js";
import { findBaselines } from "../evaluate/baseline.js";
import { type CommandFlags, evaluationOptions } from "../evaluate/evaluate.js";
import type { OpenEnvironment } from "../evaluate/open-environment.js";
import { type Invocation, type Supervision, supervise } from "../evaluate/supervise.js";
import { log } from "../terminal.js";
import { wordMessage } from "../word-message.js";
import type { EndedEntry, Entry } from "./entries.js";
import { matrixLocator } from "./folder.js";
import { MatrixProgress } from "./progress.js";
import { reportMatrix } from "./report.js";
import { StartingLine } from "./starting-line.js";

interface Shared {
  supervision: Supervision;
  line: StartingLine;
  progress: MatrixProgress;
}

/** Returns the exit status. `flags` has what the entries share, such as the environment's arguments and the pool. */
export function runMatrix(invocation: Invocation, flags: CommandFlags, entries: readonly Entry[]): Promise<number> {
  const progress = new MatrixProgress();
  const keyVariables = entries.flatMap((entry) => entry.flags.apiKeyVar ?? []);
  const names = entries.map(({ name }) => name);
  return supervise({ invocation, id: invocation.argument, flags, keyVariables, progress }, async (supervision) => {
    const openFolder = matrixLocator(flags, names);
    const baselines = findBaselines(names, flags);
    const opened = await openEach(entries, flags, supervision);
    const line = new StartingLine(names, async (headers) => {
      const folder = await openFolder(headers, supervision.signal);
      progress.start(folder.dir);
      noteBudget(entries);
      return folder;
    });
    const ended = await Promise.all(opened.map((entry) => runEntry(entry, { supervision, line, progress })));
    progress.stop();
    const folder = await line.folder;
    if (!folder) throw failureOfAll(ended, supervision);
    const isSaved = folder.close();
    const resumableDir = isSaved ? folder.dir : undefined;
    const isFinished = ended.every((entry) => "metadata" in entry);
    if (!isFinished && supervision.signal.aborted) throw Object.assign(cancelled(), { runDir: resumableDir });
    // The same command would be refused again, so it is not offered as the way to resume.
    const isRefused = ended.some((entry) => "error" in entry && hasCode(entry.error, "RUN_MISMATCH"));
    if (isFinished || isRefused) supervision.settle();
    try {
      return await reportMatrix({ folder, isSaved, ended, baselines, flags, explain: supervision.explain });
    } finally {
      supervision.settle(resumableDir);
    }
  });
}

type OpenEntry = Entry & Pick<OpenEnvironment, "env">;

/** Entries share one pool. But a host shares its slots among connections, so there each has its own. */
async function openEach(entries: readonly Entry[], flags: CommandFlags, { open }: Supervision): Promise<OpenEntry[]> {
  const isHosted = flags.connect !== undefined && flags.queue === undefined;
  const opened: OpenEntry[] = [];
  for (const entry of entries) {
    const shared = isHosted ? undefined : opened[0];
    opened.push({ ...entry, env: (shared ?? (await open())).env });
  }
  return opened;
}

/** Never rejects. */
async function runEntry({ env, ...entry }: OpenEntry, { supervision, line, progress }: Shared): Promise<EndedEntry> {
  const { name, flags } = entry;
  const live = {
    signal: supervision.signal,
    onProgress: (latest: Progress) => progress.update(name, latest),
    onNotice: (notice: { message: string }) => log(`note: ${name}: ${wordMessage(notice)}`),
  };
  try {
    const options = { ...evaluationOptions(flags), ...live };
    const metadata = await env.evaluateToDisk(options, (header) => line.arrive(name, header));
    progress.end(name, "finished");
    return { ...entry, metadata };
  } catch (error) {
    line.stopExpecting(name);
    progress.end(name, "stopped");
    // If no entry gets as far as the folder, what they have in common is said only once.
    const hasFolder = await line.folder.then(Boolean, () => false);
    if (hasFolder && !hasCode(error, "CANCELLED")) log(`error: ${name}: ${supervision.explain(error, flags)}`);
    return { ...entry, error };
  }
}

function hasCode(error: unknown, code: RollpoolError["code"]): boolean {
  return RollpoolError.is(error) && error.code === code;
}

/** Returns the error to throw. Where the entries failed for different reasons, it prints each one first. */
function failureOfAll(ended: readonly EndedEntry[], { explain }: Supervision): unknown {
  const failed = ended.flatMap((entry) => ("error" in entry ? [entry] : []));
  if (new Set(failed.map(({ error }) => messageOf(error))).size === 1) return failed[0]?.error;
  for (const { name, error } of failed) log(`error: ${name}: ${explain(error)}`);
  return new RollpoolError("INVALID_OPTIONS", "No entry of the matrix could start.");
}

function noteBudget(entries: readonly Entry[]): void {
  const limits = entries.flatMap(({ flags }) => flags.maxCost ?? []);
  if (limits.length < 2) return;
  const total = dollars(limits.reduce((sum, limit) => sum + limit));
  log(`note: Each entry has a cost limit of its own. The ${limits.length} limits come to ${total}.`);
}
