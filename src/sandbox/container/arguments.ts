import { availableParallelism } from "node:os";
import { RollpoolError } from "../../core/errors.js";
import { SERVER_COMMAND } from "../channel.js";
import type { SandboxMount } from "../contract.js";
import type { Engine } from "../engine.js";
import { SYSTEM_PATH } from "../programs.js";
import type { Settings } from "../settings.js";

/** By default, podman passes on the caller's proxy variables and hosts file, and makes volumes outside the disk limit. */
const PODMAN_ONLY = ["--http-proxy=false", "--no-hosts", "--image-volume=ignore"];

/** The arguments with which the client starts a container, and stays attached to its first process. */
export function runArguments(engine: Engine, name: string, image: string, settings: Settings): string[] {
  const { memoryMb, processes, cpus } = settings.limits;
  return [
    ...["run", "--interactive", "--rm", "--pull=never", `--name=${name}`, `--label=rollpool.sandbox=${process.pid}`],
    // A log would keep a copy of the channel on the disk.
    ...["--log-driver=none", "--no-healthcheck", "--init=false", "--hostname=sandbox"],
    // Commands become other users through chroot, which coreutils has.
    ...["--user=0:0", "--cap-add=SYS_CHROOT", "--workdir=/"],
    ...(engine.name === "podman" ? PODMAN_ONLY : []),
    ...(settings.network ? [] : ["--network=none"]),
    ...(memoryMb === null ? [] : [`--memory=${memoryMb}m`, `--memory-swap=${memoryMb}m`]),
    // Files in /dev/shm count as memory that no kill can free, so they must leave room for the first process.
    `--shm-size=${Math.min(64, Math.floor((memoryMb ?? 256) / 4))}m`,
    `--pids-limit=${processes ?? -1}`,
    // Docker refuses a limit above the number of cores.
    ...(cpus === null ? [] : [`--cpus=${Math.min(cpus, availableParallelism())}`]),
    ...settings.mounts.map(volumeArgument),
    // The engine's own settings can add variables of the caller's, so all are cleared. Commands get the image's back.
    ...["--entrypoint=env", image, "-i", `PATH=${SYSTEM_PATH}`, ...SERVER_COMMAND],
  ];
}

function volumeArgument({ source, target }: SandboxMount): string {
  if (!`${source}${target}`.includes(":")) return `--volume=${source}:${target}:ro`;
  throw new RollpoolError("INVALID_OPTIONS", `A container cannot mount a path with a colon (${source} at ${target}).`);
}
