import { spawn } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { RollpoolError } from "../../core/errors.js";
import { SYSTEM_PATH } from "../programs.js";
import { MIB } from "../settings.js";
import type { Launcher } from "./launch.js";

/** Where a rollout's folders lie, between one command's sandbox and the next. */
export interface Disks {
  /** Whether each is a file system of its own. */
  arePrivate: boolean;
  /** What goes before bubblewrap. */
  enter: string[];
  /** The path by which this process reaches a file on them. */
  reach(path: string): string;
  release(): void;
}

/** The namespace that holds the disks lasts until the input of this script closes, as it does when the worker dies. */
const HOLD = `options=$1; shift
for folder; do mount -t tmpfs -o "$options" rollpool "$folder" || exit; done
echo
read _`;
/** An empty file takes no space, but it does take the kernel's memory. */
const FILES_PER_MIB = 256;
const SHARED: Disks = { arePrivate: false, enter: [], reach: (path) => path, release() {} };

/** Once disks have been mounted, a failure is a fault, and no longer a sign that the machine forbids it. */
let hasMounted = false;

/**
 * Makes the folders, each as a file system in memory of the limit's size, so that filling one harms nobody else.
 * Some machines allow a user namespace to bubblewrap alone. There they are plain folders, and each file has the limit.
 */
export async function openDisks(folders: readonly string[], { limits }: Launcher): Promise<Disks> {
  for (const folder of folders) await mkdir(folder);
  const sizeMb = limits?.diskMb ?? null;
  if (sizeMb === null) return SHARED;
  try {
    const disks = await mountInMemory(folders, sizeMb);
    hasMounted = true;
    return disks;
  } catch (thrown) {
    if (hasMounted) throw thrown;
    return { ...SHARED, enter: ["prlimit", `--fsize=${sizeMb * MIB}`, "--"] };
  }
}

async function mountInMemory(folders: readonly string[], sizeMb: number): Promise<Disks> {
  const options = `size=${sizeMb}m,nr_inodes=${sizeMb * FILES_PER_MIB},mode=700`;
  const namespace = ["--user", "--map-root-user", "--mount", "--propagation=unchanged"];
  const holder = spawn("unshare", [...namespace, "sh", "-c", HOLD, "rollpool-disks", options, ...folders], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    detached: true,
  });
  await new Promise((resolve, reject) => {
    let complaint = "";
    const fail = (why: string): void =>
      reject(new RollpoolError("SANDBOX_FAILED", `The workspace's disk could not be made: ${why}`));
    holder.on("error", (error) => fail(error.message)).on("close", () => fail(complaint.trim()));
    holder.stderr.on("data", (chunk: Buffer) => {
      complaint += chunk;
    });
    holder.stdout.once("data", resolve);
  });
  holder.stdout.destroy();
  holder.stderr.destroy();
  return {
    arePrivate: true,
    enter: ["nsenter", `--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials", "--"],
    reach: (path) => `/proc/${holder.pid}/root${path}`,
    release: () => holder.stdin.destroy(),
  };
}
