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

/** Who needs a sandbox, for the message that says there is none. */
export interface SandboxUser {
  name: string;
  /** What happens with all the caller's permissions if it runs unconfined. */
  risk: string;
}

const SHELL_ENV: SandboxUser = { name: "ShellEnv", risk: "the model's commands run" };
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
    this.#bubblewrap = unconfined ? undefined : findBubblewrap(SHELL_ENV);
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
      ...foldersToCover(hiddenFolders).flatMap((path) => ["--tmpfs", path, "--remount-ro", path]),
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

/**
 * Starts a program that sees `shownPaths` and the system's folders, and can write only to an empty /tmp of its own.
 * It is the sandbox's first process, so the others cannot signal it, and it must wait for their orphans.
 */
export function launchReadOnly(user: SandboxUser, shownPaths: readonly string[], unconfined: boolean): Launch {
  const env = { PATH: SYSTEM_PATH, LANG: "C.UTF-8" };
  if (unconfined) return { prefix: [], cwd: "/", env };
  const covered = foldersToCover([]);
  const unseen = shownPaths.filter((path) => !isWithin(`${path}/`, SYSTEM_FOLDERS) || isWithin(path, covered));
  const prefix = [
    ...findBubblewrap(user),
    ...[...covered, INSIDE.temporary].flatMap((path) => ["--tmpfs", path]),
    ...unseen.flatMap((path) => ["--ro-bind-try", path, path]),
    ...[...covered, "/dev", "/"].flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", "/", "--as-pid-1", "--", "setsid"],
  ];
  return { prefix, cwd: "/", env: { ...env, HOME: INSIDE.temporary } };
}

function findBubblewrap(user: SandboxUser): string[] {
  const program = (process.env.PATH ?? SYSTEM_PATH)
    .split(delimiter)
    .map((folder) => join(folder, "bwrap"))
    .find((path) => isAbsolute(path) && existsSync(path));
  if (program === undefined) {
    throw bubblewrapError(
      user,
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
    user,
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

function bubblewrapError({ name, risk }: SandboxUser, cause: string, advice: string): RollpoolError {
  const otherwise = `Or set "unconfined": true, and ${risk} with all your permissions.`;
  return new RollpoolError("SANDBOX_FAILED", `${name} needs bubblewrap, but ${cause}. ${advice} ${otherwise}`);
}

/** The caller's folders that lie inside a system folder, such as /usr/src/app. An empty one is mounted over each. */
function foldersToCover(hiddenFolders: readonly string[]): string[] {
  const paths = [homedir(), process.cwd(), tmpdir(), ...hiddenFolders];
  const realPaths = new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync(path)));
  const visible = [...realPaths].filter((path) => isWithin(path, SYSTEM_FOLDERS) && !ESSENTIAL.test(path));
  return visible.filter((path) => !isWithin(path, visible));
}

function isWithin(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => path.startsWith(`${folder}/`));
}
