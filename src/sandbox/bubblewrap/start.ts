import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { RollpoolError } from "../../core/errors.js";
import { Channel, destroyed, SERVER_COMMAND } from "../channel.js";
import { type Identity, runOwnScript, sandboxOver, stoppedError } from "../channel-sandbox.js";
import type { Sandbox } from "../contract.js";
import { SYSTEM_PATH } from "../programs.js";
import { quote } from "../quoting.js";
import { MIB, type Settings } from "../settings.js";
import { findBubblewrap, foldersToCover, nameFiles } from "./program.js";
import { firstPidOf, watchUsage } from "./usage.js";

const HOME = "/root";
const SHARED_MEMORY_BYTES = 64 * MIB;
const NETWORK_SETTINGS = ["/etc/resolv.conf", "/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted"];

/** Finding bubblewrap starts it once, which blocks. So what was found is kept, by the PATH and the disk limit. */
const found = new Map<string, string[]>();

/** A lasting sandbox on the machine's own programs. Everything else is a file system in memory, which ends with it. */
export async function startBubblewrap(settings: Settings, hiddenFolders: readonly string[]): Promise<Sandbox> {
  const { cwd = "/workspace", limits, signal } = settings;
  await identityOf(settings.user);
  const [program = "", ...args] = commandFor(settings, hiddenFolders);
  const child = spawn(program, args, {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  }) as ChildProcessWithoutNullStreams;
  const channel = new Channel(child);
  const firstPid = firstPidOf(child, 3);
  async function remove(): Promise<void> {
    const pid = await firstPid;
    try {
      // Bubblewrap ends once this process has, and the kernel ends all the others first.
      if (pid !== undefined && child.exitCode === null && child.signalCode === null) process.kill(pid, "SIGKILL");
    } catch {
      // It has already ended.
    }
    await channel.ended;
  }
  try {
    const names = Object.entries(nameFiles(0, 0, HOME)).map(([name, text]) => `printf %s ${quote(text)} >/etc/${name}`);
    const folders = `mkdir -p /etc /tmp /var/tmp ${HOME} ${quote(cwd)}`;
    await runOwnScript(channel, ["set -e", folders, ...names].join("\n"), signal);
  } catch (thrown) {
    channel.close(stoppedError());
    await remove();
    throw thrown;
  }
  const endWatch = watchUsage(firstPid, limits, {
    onMemory: (pid) => channel.kill(pid),
    onProcesses() {
      channel.close(destroyed(`they ran more than ${limits.processes} processes`));
      void remove();
    },
  });
  void channel.ended.then(endWatch);
  return sandboxOver({ channel, cwd, env: { HOME, LANG: "C.UTF-8", ...settings.env }, identityOf, remove });
}

function commandFor({ limits: { diskMb }, network, mounts }: Settings, hiddenFolders: readonly string[]): string[] {
  const root = [...(diskMb === null ? [] : ["--size", String(diskMb * MIB)]), "--tmpfs", "/"];
  const key = `${diskMb} ${process.env.PATH}`;
  const bubblewrap = found.get(key) ?? findBubblewrap(undefined, root);
  found.set(key, bubblewrap);
  const covered = foldersToCover(hiddenFolders);
  return [
    ...[...bubblewrap, "--uid", "0", "--gid", "0"],
    ...(network ? ["--share-net", ...NETWORK_SETTINGS.flatMap((path) => ["--ro-bind-try", path, path])] : []),
    ...covered.flatMap((path) => ["--tmpfs", path]),
    ...["--size", String(SHARED_MEMORY_BYTES), "--tmpfs", "/dev/shm"],
    ...mounts.flatMap(({ source, target }) => ["--ro-bind", source, target]),
    ...[...covered, "/dev"].flatMap((path) => ["--remount-ro", path]),
    ...["--info-fd", "3", "--chdir", "/", "--as-pid-1", "--", ...SERVER_COMMAND],
  ];
}

async function identityOf(user: string | undefined): Promise<Identity> {
  if (user === undefined || /^(root|0)(:(root|0))?$/.test(user)) return { prefix: [] };
  throw new RollpoolError(
    "INVALID_OPTIONS",
    `Bubblewrap has only the user root, and not ${user}. Use podman or docker.`,
  );
}
