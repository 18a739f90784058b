import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { messageOf, textProperty } from "../../core/errors.js";
import { INSIDE } from "../../sandbox/bubblewrap/launch.js";
import type { Sandbox, SandboxOptions } from "../../sandbox/contract.js";
import { copyIn } from "../../sandbox/copy-in.js";
import { runFileScript } from "../../sandbox/files.js";
import { Shell } from "../../sandbox/shell.js";
import { startSandbox } from "../../sandbox/start.js";
import { ToolError } from "../tools.js";
import { type CommandLimits, checkCommand, describeOutput } from "./bash.js";
import { type EditedFile, edit, MAX_FILE_BYTES, partsOf } from "./edit.js";
import type { ShellEpisode } from "./episode.js";
import { placeFiles } from "./files.js";
import { makeScratchFolder } from "./scratch-folder.js";
import type { Files } from "./task.js";
import { notRun, placeVerifier, RUN_VERIFIER, type Verdict, verdictOf } from "./verifier.js";

interface Task {
  files: Files;
  verifier: Files;
  hiddenFolders: readonly string[];
}

const ROOT = "0";
/** A link from `answer.txt` to the verifier's own `expected.txt` would pass, so only links that stay put are kept. */
const REMOVE_OUTWARD_LINKS = `shopt -s globstar dotglob nullglob
cd ${INSIDE.verifier}
for path in ${INSIDE.workspace} ${INSIDE.workspace}/**; do
  [[ -L $path ]] || continue
  case $(realpath -m "$path")/ in ${INSIDE.workspace}/* | /usr/* | /bin/* | /sbin/* | /lib*/*) ;; *) rm "$path" ;; esac
done`;

/** A rollout in one sandbox, in which the verifier also runs, so that it finds the services that the agent left. */
export async function openLastingEpisode(
  options: SandboxOptions,
  task: Task,
  limits: { command: CommandLimits; verifier: CommandLimits },
  signal: AbortSignal,
): Promise<ShellEpisode> {
  const env = { ...options.env, WORKSPACE: INSIDE.workspace };
  const sandbox = await startSandbox({ ...options, cwd: INSIDE.workspace, env, signal }, task.hiddenFolders);
  try {
    await withFolder(
      (folder) => placeFiles(task.files, folder, "keep"),
      (folder) => copyIn(sandbox, folder, INSIDE.workspace, { signal }),
    );
  } catch (thrown) {
    await sandbox.stop();
    throw thrown;
  }
  const shell = new Shell(sandbox);
  let verdict: Promise<Verdict> | undefined;
  return {
    async bash(command) {
      checkCommand(command);
      const { end, output } = await shell.run(command, { ...limits.command, signal }).catch(tellModel);
      return describeOutput(output, end, limits.command);
    },
    edit: async (change) => edit(fileIn(sandbox, change.path, signal), change).catch(tellModel),
    verdict() {
      verdict ??= withFolder(
        (folder) => placeVerifier(task.verifier, folder),
        (folder) => verify(sandbox, folder, limits.verifier, signal),
      );
      return verdict;
    },
    close: () => sandbox.stop(),
  };
}

async function verify(sandbox: Sandbox, folder: string, limits: CommandLimits, signal: AbortSignal): Promise<Verdict> {
  // The verifier gets a new home, since programs would read settings that the agent left in its own.
  const home = `/tmp/${randomUUID()}`;
  const asRoot = { user: ROOT, cwd: "/", signal };
  try {
    const clear = `rm -rf ${INSIDE.verifier}; mkdir -p /tmp; mkdir -m 777 ${home}`;
    await runFileScript(sandbox, "The verifier's folders could not be made", clear, asRoot);
    await copyIn(sandbox, folder, INSIDE.verifier, { user: ROOT, signal });
    await runFileScript(sandbox, "The workspace's links could not be checked", REMOVE_OUTWARD_LINKS, asRoot);
    const options = { ...limits, cwd: INSIDE.verifier, env: { HOME: home, TMPDIR: home }, signal };
    const { end, stdout, stderr } = await sandbox.run(`exec 200>&2 2>&1\n${RUN_VERIFIER}`, options);
    return verdictOf(end, stdout, stderr, limits);
  } catch (thrown) {
    if (isAgentsDoing(thrown)) return notRun(messageOf(thrown));
    throw thrown;
  }
}

function fileIn(sandbox: Sandbox, path: string, signal: AbortSignal): EditedFile {
  const inside = [INSIDE.workspace, ...partsOf(path, INSIDE.workspace)].join("/");
  return {
    async read() {
      const bytes = await sandbox.readFile(inside, { maxBytes: MAX_FILE_BYTES, signal });
      if (bytes === undefined) throw new ToolError(`there is no file ${path}. Leave old_text out to create it.`);
      return Buffer.from(bytes);
    },
    write: (bytes) => sandbox.writeFile(inside, bytes, { signal }),
  };
}

/** Fills a folder of the caller's, which lasts for as long as `use` takes. */
async function withFolder<T>(fill: (folder: string) => Promise<void>, use: (folder: string) => Promise<T>): Promise<T> {
  const scratch = await makeScratchFolder();
  try {
    const folder = join(scratch.path, "files");
    await fill(folder);
    return await use(folder);
  } finally {
    await scratch.remove();
  }
}

function isAgentsDoing(thrown: unknown): boolean {
  const code = textProperty(thrown, "code");
  return code === "SANDBOX_DESTROYED" || code === "SANDBOX_FILE_FAILED";
}

function tellModel(thrown: unknown): never {
  throw isAgentsDoing(thrown) ? new ToolError(messageOf(thrown)) : thrown;
}
