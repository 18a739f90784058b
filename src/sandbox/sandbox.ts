import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { messageOf, RollpoolError } from "../core/errors.js";

/** A rollout's folders, by their paths outside the sandbox. `verifier` is set only while the verifier runs. */
export interface Folders {
  workspace: string;
  temporary: string;
  verifier?: string;
}

export interface Launch {
  /** What goes before the program and its arguments. */
  prefix: string[];
  cwd: string;
  env: Record<string, string>;
}

const INSIDE = { workspace: "/workspace", temporary: "/tmp", verifier: "/verifier" };
export const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
export const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/** Programs need these in order to start. The rest of /etc is not shown, because it can hold secrets. */
const SYSTEM_SETTINGS = ["/etc/alternatives", "/etc/ld.so.cache"];
/** No program would run if one of these folders were hidden, so it stays visible even if it is the working directory. */
const ESSENTIAL = /^(\/usr(\/local)?)?(\/(s?bin|lib(32|64)?))?$/;

/** Decides how commands are started. The constructor starts one as a test, and throws if that fails. */
export class Sandbox {
  /** The bubblewrap program and its fixed arguments, or undefined if commands run unconfined. */
  readonly #bubblewrap: string[] | undefined;

  constructor(unconfined: boolean) {
    this.#bubblewrap = unconfined ? undefined : findBubblewrap();
    const fault = unconfined ? whyItFails(["bash", "-c", ":"]) : undefined;
    if (fault) throw new RollpoolError("SANDBOX_FAILED", `ShellEnv needs bash, which did not start: ${fault}`);
  }

  /** Commands cannot see `hiddenFolders`, even those that lie in a system folder. */
  launch(folders: Folders, hiddenFolders: readonly string[]): Launch {
    const { workspace, temporary, verifier } = folders;
    const seen = this.#bubblewrap ? INSIDE : folders;
    const env = {
      PATH: SYSTEM_PATH,
      LANG: "C.UTF-8",
      TERM: "dumb",
      HOME: seen.temporary,
      TMPDIR: seen.temporary,
      WORKSPACE: seen.workspace,
    };
    if (!this.#bubblewrap) return { prefix: [], cwd: verifier ?? workspace, env };
    const prefix = [
      ...this.#bubblewrap,
      ...coveringMounts([homedir(), process.cwd(), tmpdir(), ...hiddenFolders]),
      ...["--bind", workspace, INSIDE.workspace, "--bind", temporary, INSIDE.temporary],
      ...(verifier ? ["--ro-bind", verifier, INSIDE.verifier] : []),
      ...["--remount-ro", "/", "--chdir", verifier ? INSIDE.verifier : INSIDE.workspace],
      // Unlike --new-session, setsid leaves the sandbox's first process in the process group that we kill.
      // Every other process in the sandbox ends with that one.
      ...["--", "setsid"],
    ];
    return { prefix, cwd: "/", env };
  }
}

function findBubblewrap(): string[] {
  const program = (process.env.PATH ?? SYSTEM_PATH)
    .split(delimiter)
    .map((folder) => join(folder, "bwrap"))
    .find((path) => isAbsolute(path) && existsSync(path));
  if (program === undefined) {
    throw bubblewrapError(
      "there is no bwrap on the PATH",
      "It runs on Linux: install it, as with `apt install bubblewrap`.",
    );
  }
  const base = [
    ...[program, "--unshare-all", "--unshare-user", "--die-with-parent", "--hostname", "sandbox"],
    // A caller who is root would otherwise keep the power to remount, and to write the kernel's settings.
    ...["--cap-drop", "ALL", "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"],
    ...SYSTEM_FOLDERS.filter((path) => existsSync(path)).flatMap(systemMount),
    ...SYSTEM_SETTINGS.flatMap((path) => ["--ro-bind-try", path, path]),
  ];
  let fault: string | undefined;
  // Releases before 0.8 do not know --disable-userns.
  for (const command of [[...base, "--disable-userns"], base]) {
    fault = whyItFails([...command, "--", "setsid", "bash", "-c", ":"]);
    if (fault === undefined) return command;
  }
  throw bubblewrapError(
    `it did not start (${fault})`,
    "It needs unprivileged user namespaces, which Ubuntu and containers restrict: see docs/shell.md.",
  );
}

function systemMount(path: string): string[] {
  return lstatSync(path).isSymbolicLink() ? ["--symlink", readlinkSync(path), path] : ["--ro-bind", path, path];
}

/** Runs a program, and returns undefined if it succeeds. */
function whyItFails([program = "", ...args]: readonly string[]): string | undefined {
  const options = { cwd: "/", env: { PATH: SYSTEM_PATH }, encoding: "utf8", timeout: 20_000 } as const;
  const { status, stderr, error } = spawnSync(program, args, options);
  if (status === 0) return undefined;
  return error ? messageOf(error) : stderr.trim() || `exit status ${status}`;
}

function bubblewrapError(cause: string, advice: string): RollpoolError {
  const otherwise = `Or set "unconfined": true, and the model's commands run with all your permissions.`;
  return new RollpoolError("SANDBOX_FAILED", `ShellEnv needs bubblewrap, but ${cause}. ${advice} ${otherwise}`);
}

/** Returns the arguments that mount an empty folder over each path inside a system folder, such as /usr/src/app. */
function coveringMounts(paths: readonly string[]): string[] {
  const within = (path: string, folders: readonly string[]): boolean =>
    folders.some((folder) => path.startsWith(`${folder}/`));
  const realPaths = new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync(path)));
  const visible = [...realPaths].filter((path) => within(path, SYSTEM_FOLDERS) && !ESSENTIAL.test(path));
  const outermost = visible.filter((path) => !within(path, visible));
  return outermost.flatMap((path) => ["--tmpfs", path, "--remount-ro", path]);
}
