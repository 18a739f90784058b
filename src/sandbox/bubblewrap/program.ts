import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { messageOf, RollpoolError } from "../../core/errors.js";
import { findProgram, SYSTEM_PATH } from "../programs.js";

/** Who needs a sandbox, for the message that says there is none. */
export interface SandboxUser {
  name: string;
  /** What happens with all the caller's permissions if it runs unconfined. */
  risk: string;
}

export const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/** Programs need these in order to start. The rest of /etc is not shown, because it can hold secrets. */
const SYSTEM_SETTINGS = ["/etc/alternatives", "/etc/ld.so.cache"];
/** No program would run if one of these folders were hidden, so it stays visible even if it is the working directory. */
const ESSENTIAL = /^(\/usr(\/local)?)?(\/(s?bin|lib(32|64)?))?$/;

/** Returns the program and its fixed arguments, once it has started with them. `first` goes before the mounts. */
export function findBubblewrap(user?: SandboxUser, first: readonly string[] = []): string[] {
  const program = findProgram("bwrap");
  if (program === undefined) {
    throw bubblewrapError(
      user,
      "there is no bwrap on the PATH",
      "It runs on Linux: install it, as with `apt install bubblewrap`.",
    );
  }
  const base = [
    ...[program, "--unshare-all", "--unshare-user", "--die-with-parent", "--hostname", "sandbox", ...first],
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
export function whyItFails([program = "", ...args]: readonly string[]): string | undefined {
  const options = { cwd: "/", env: { PATH: SYSTEM_PATH }, encoding: "utf8", timeout: 20_000 } as const;
  const { status, stderr, error } = spawnSync(program, args, options);
  if (status === 0) return undefined;
  return error ? messageOf(error) : stderr.trim() || `exit status ${status}`;
}

function bubblewrapError(user: SandboxUser | undefined, cause: string, advice: string): RollpoolError {
  const name = user?.name ?? "A sandbox with no image";
  const otherwise = user ? ` Or set "unconfined": true, and ${user.risk} with all your permissions.` : "";
  return new RollpoolError("SANDBOX_FAILED", `${name} needs bubblewrap, but ${cause}. ${advice}${otherwise}`);
}

/** The caller's folders that lie inside a system folder, such as /usr/src/app. An empty one is mounted over each. */
export function foldersToCover(hiddenFolders: readonly string[]): string[] {
  const paths = [homedir(), process.cwd(), tmpdir(), ...hiddenFolders];
  const realPaths = new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync(path)));
  const visible = [...realPaths].filter((path) => isWithin(path, SYSTEM_FOLDERS) && !ESSENTIAL.test(path));
  return visible.filter((path) => !isWithin(path, visible));
}

export function isWithin(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => path.startsWith(`${folder}/`));
}

/** Files for /etc, so that programs can look up their own user and `localhost`. They hold nothing of the caller's. */
export function nameFiles(uid: number, gid: number, home: string): Record<string, string> {
  const nameOf = (id: number): string => (id === 0 ? "root" : "sandbox");
  return {
    passwd: `${nameOf(uid)}:x:${uid}:${gid}::${home}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n`,
    group: `${nameOf(gid)}:x:${gid}:\nnogroup:x:65534:\n`,
    hosts: "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 sandbox\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
  };
}
