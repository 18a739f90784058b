import { execFile } from "node:child_process";
import { statfsSync } from "node:fs";
import { dirname } from "node:path";
import { RollpoolError } from "../../core/errors.js";
import { destroyed } from "../channel.js";
import { type Engine, runEngine } from "../engine.js";
import { SYSTEM_PATH } from "../programs.js";
import { MIB } from "../settings.js";

export interface WatchedDisk {
  engine: Engine;
  container: string;
  /** The folder, on the engine's machine, that holds what the container writes. */
  layer: string | undefined;
  limitMb: number;
  onOverfill(error: RollpoolError): void;
}

const LOOK_MS = 50;
/** Space that others free can hide what a container takes, so it is measured this often whatever the disk shows. */
const MEASURE_MS = 30_000;
/** How often it is measured if the engine's disk is out of sight, as in a virtual machine. */
const BLIND_MEASURE_MS = 2000;
/** A container that has written less than this is not stopped for a disk that is nearly full. */
const BLAMELESS_BYTES = 32 * MIB;

/**
 * Most storage drivers have no quota, so this measures what a container has written. Measuring is slow, and looking at
 * the disk's free space is quick, so it measures when enough space has gone that the container could be over its limit.
 * A container is also stopped if it has taken more than is left for all the others. Returns a function that ends the watch.
 */
export function watchDisk({ engine, container, layer, limitMb, onOverfill }: WatchedDisk): () => void {
  const measure = async (): Promise<number | undefined> => (await countBytes(layer)) ?? askEngine(engine, container);
  const disk = layer === undefined ? undefined : visibleFolder(layer);
  let free = freeBytes(disk);
  /** The last measurement, and all the space that has gone since. */
  let mostUsed = 0;
  let measuredAt = performance.now();
  let isWatching = true;
  let timer: NodeJS.Timeout;

  const allowed = (): number => Math.min(limitMb * MIB, Math.max(free, BLAMELESS_BYTES));
  async function look(): Promise<void> {
    const before = free;
    free = freeBytes(disk);
    if (free < before) mostUsed += before - free;
    const isDue = performance.now() - measuredAt > (disk ? MEASURE_MS : BLIND_MEASURE_MS);
    if (isDue || mostUsed > allowed()) {
      const used = await measure();
      measuredAt = performance.now();
      mostUsed = used ?? mostUsed;
      if (isWatching && used !== undefined && used > allowed()) {
        onOverfill(overfillError(used, limitMb));
        return;
      }
    }
    if (isWatching) timer = setTimeout(look, LOOK_MS).unref();
  }
  timer = setTimeout(look, LOOK_MS).unref();
  return () => {
    isWatching = false;
    clearTimeout(timer);
  };
}

/** A container that has kept to its limit has done nothing wrong, so it must not be scored for the machine's full disk. */
export function overfillError(usedBytes: number, limitMb: number): RollpoolError {
  const usedMb = Math.ceil(usedBytes / MIB);
  if (usedMb > limitMb) return destroyed(`they wrote ${usedMb} MiB, which is more than its limit of ${limitMb} MiB`);
  return new RollpoolError(
    "SANDBOX_FAILED",
    `The engine's disk is nearly full, so a container that had written ${usedMb} MiB of its ${limitMb} was stopped. ` +
      "Free some space, lower diskMb, or run fewer at once.",
  );
}

/** Finds the writable layer in a container's own /proc/self/mountinfo. Only an overlay file system has one. */
export function layerIn(mounts: string): string | undefined {
  return /^\S+ \S+ \S+ \S+ \/ .*\bupperdir=(\/[^,\s]+)/m.exec(mounts)?.[1];
}

/** `du` is much quicker than the engine, but only some callers may read the engine's folders. */
function countBytes(folder: string | undefined): Promise<number | undefined> | undefined {
  if (folder === undefined) return undefined;
  return new Promise((resolve) => {
    execFile("du", ["-sk", folder], { env: { PATH: SYSTEM_PATH }, timeout: 60_000 }, (_error, stdout, stderr) => {
      // It also complains of files that go while it counts, which does no harm.
      resolve(/Permission denied/.test(stderr) ? undefined : numberIn(stdout, 1024));
    });
  });
}

async function askEngine(engine: Engine, container: string): Promise<number | undefined> {
  const args = ["container", "inspect", "--size", "--format={{.SizeRw}}", container];
  const result = await runEngine(engine, args).catch(() => undefined);
  return numberIn(result?.stdout ?? "", 1);
}

function numberIn(text: string, unit: number): number | undefined {
  const number = Number.parseInt(text, 10);
  return Number.isNaN(number) ? undefined : number * unit;
}

/** The folder itself or, if the caller may not look inside the engine's folders, the nearest above it. */
function visibleFolder(folder: string): string | undefined {
  try {
    statfsSync(folder);
    return folder;
  } catch (thrown) {
    const isForbidden = thrown instanceof Error && Reflect.get(thrown, "code") === "EACCES";
    return isForbidden ? visibleFolder(dirname(folder)) : undefined;
  }
}

function freeBytes(folder: string | undefined): number {
  try {
    if (folder === undefined) return Number.POSITIVE_INFINITY;
    const { bavail, bsize } = statfsSync(folder);
    return bavail * bsize;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}
