// The flags under "Pool:" in --help, and the library options that they set.
import type { Command } from "commander";
import type { PoolOptions } from "../../backend/pool/options.js";
import { flag, oneOf, type Reader, seconds, toMs, whole } from "./values.js";

export interface PoolFlags {
  numWorkers?: number | "auto";
  isolation?: "process" | "thread";
  startupTimeout?: number;
  stallTimeout?: number;
  maxWorkerAttempts?: number;
  maxGroupsPerWorker?: number;
  maxWorkerMemory?: number;
}

const workers: Reader<number | "auto"> = (given, refuse) =>
  given === "auto" ? given : whole(0, 1024)(given, refuse, undefined);

export function addPoolFlags(command: Command): void {
  command.optionsGroup("Pool:");
  for (const option of [
    flag("-w, --num-workers <n>", "the most workers; 0 runs in this process (default: the cores, up to 4)", workers),
    flag("--isolation <kind>", "process or thread (default: process)", oneOf("process", "thread")),
    flag("--startup-timeout <seconds>", "to load the environment or build a dataset (default: 600)", seconds),
    flag("--stall-timeout <seconds>", "how long a worker may block its event loop (default: 60)", seconds),
    flag("--max-worker-attempts <n>", "workers that one group may take down before it fails (default: 2)", whole(1)),
    flag("--max-groups-per-worker <n>", "replace a worker after this many groups", whole(1)),
    flag("--max-worker-memory <MiB>", "replace a worker above this much memory", whole(1)),
  ])
    command.addOption(option);
}

export function poolOptions(flags: PoolFlags): PoolOptions {
  return {
    numWorkers: flags.numWorkers === "auto" ? undefined : flags.numWorkers,
    isolation: flags.isolation,
    startupTimeoutMs: toMs(flags.startupTimeout),
    stallTimeoutMs: toMs(flags.stallTimeout),
    maxWorkerAttempts: flags.maxWorkerAttempts,
    maxGroupsPerWorker: flags.maxGroupsPerWorker,
    maxWorkerMemoryMb: flags.maxWorkerMemory,
  };
}
