import { RollpoolError } from "../../core/errors.js";
import { SYSTEM_PATH } from "../programs.js";
import type { Limits } from "../settings.js";
import { findBubblewrap, foldersToCover, isWithin, type SandboxUser, SYSTEM_FOLDERS, whyItFails } from "./program.js";

/** A rollout's folders, by their paths outside the sandbox. `verifier` is set only while the verifier runs. */
export interface Folders {
  workspace: string;
  temporary: string;
  verifier?: string;
  sharedMemory?: string;
  /** Files for /etc, by their names there. */
  names?: Record<string, string>;
}

export interface Launch {
  /** What goes before the program and its arguments. */
  prefix: string[];
  cwd: string;
  env: Record<string, string>;
  /** If it is set, the prefix writes bubblewrap's information to descriptor 5, and the command is watched. */
  limits?: Limits;
}

const SHELL_ENV: SandboxUser = { name: "ShellEnv", risk: "the model's commands run" };
/** Commands keep the caller's ids, even when they start in a namespace in which the caller is root. */
export const CALLER = { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 };
export const INSIDE = { workspace: "/workspace", temporary: "/tmp", verifier: "/verifier" };
/** Decides how commands are started. The constructor starts one as a test, and throws if that fails. */
export class Launcher {
  /** The bubblewrap program and its fixed arguments, or undefined if commands run unconfined. */
  readonly #bubblewrap: string[] | undefined;
  /** Undefined if commands run unconfined. */
  readonly limits: Limits | undefined;

  constructor(unconfined: boolean, limits?: Limits) {
    this.limits = unconfined ? undefined : limits;
    this.#bubblewrap = unconfined ? undefined : findBubblewrap(SHELL_ENV);
    const fault = unconfined ? whyItFails(["bash", "-c", ":"]) : undefined;
    if (fault) throw new RollpoolError("SANDBOX_FAILED", `ShellEnv needs bash, which did not start: ${fault}`);
  }

  /** Commands cannot see `hiddenFolders`, even those that lie in a system folder. */
  launch(folders: Folders, hiddenFolders: readonly string[]): Launch {
    const { workspace, temporary, verifier, sharedMemory, names = {} } = folders;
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
      ...Object.entries(names).flatMap(([name, path]) => ["--ro-bind", path, `/etc/${name}`]),
      // Files in /dev would take memory, and count towards no limit.
      ...(sharedMemory ? ["--bind", sharedMemory, "/dev/shm", "--remount-ro", "/dev"] : []),
      ...(this.limits ? ["--info-fd", "5", "--uid", String(CALLER.uid), "--gid", String(CALLER.gid)] : []),
      ...["--remount-ro", "/", "--chdir", verifier ? INSIDE.verifier : INSIDE.workspace],
      // Unlike --new-session, setsid leaves the sandbox's first process in the process group that we kill.
      // Every other process in the sandbox ends with that one.
      ...["--", "setsid"],
    ];
    return { prefix, cwd: "/", env, limits: this.limits };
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
