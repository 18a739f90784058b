import type { ChildProcess } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import type { Limits } from "../settings.js";

export interface Excesses {
  /** Takes the process that uses the most, by its number in the sandbox. */
  onMemory(pid: number): void;
  onProcesses(): void;
}

const LOOK_MS = 100;

/** The machine's number for a sandbox's first process, which bubblewrap writes to the descriptor given as `--info-fd`. */
export function firstPidOf(child: ChildProcess, descriptor: number): Promise<number | undefined> {
  return new Promise((resolve) => {
    let info = "";
    const stream = child.stdio.at(descriptor);
    stream?.on("error", () => {}).on("close", () => resolve(undefined));
    stream?.on("data", (chunk: Buffer) => {
      info += chunk;
      const [, pid] = /"child-pid": (\d+)\D/.exec(info) ?? [];
      if (pid) resolve(Number(pid));
    });
  });
}

/**
 * Bubblewrap has no control group, and the kernel's limits for one process neither add up nor bind root. So this reads
 * the sandbox's own /proc from outside. Returns a function that ends the watch.
 */
export function watchUsage(firstPid: Promise<number | undefined>, limits: Limits, excesses: Excesses): () => void {
  let proc: string | undefined;
  void firstPid.then((pid) => {
    if (pid !== undefined) proc = `/proc/${pid}/root/proc`;
  });
  const timer = setInterval(() => proc && look(proc, limits, excesses), LOOK_MS).unref();
  return () => clearInterval(timer);
}

function look(proc: string, { memoryMb, processes }: Limits, { onMemory, onProcesses }: Excesses): void {
  const maxTasks = processes ?? Number.POSITIVE_INFINITY;
  const maxKib = (memoryMb ?? Number.POSITIVE_INFINITY) * 1024;
  const pids = orIfGone(() => readdirSync(proc), []).filter((name) => /^\d+$/.test(name));
  const read = (pid: string, file: string): string =>
    orIfGone(() => readFileSync(`${proc}/${pid}/${file}`, "latin1"), "");
  const statuses = pids.length > maxTasks ? [] : pids.map((pid) => read(pid, "status"));
  if (pids.length > maxTasks || sum(statuses.map((status) => fieldsOf(status, /^Threads:\s+(\d+)/gm))) > maxTasks) {
    onProcesses();
    return;
  }
  const resident = statuses.map((status) => fieldsOf(status, /^Rss(?:Anon|Shmem):\s+(\d+)/gm));
  if (sum(resident) <= maxKib) return;
  // Forked processes share pages. Counting each page once is slower, so it is done only now.
  const shares = pids.map(
    (pid, at) => fieldsOf(read(pid, "smaps_rollup"), /^Pss_(?:Anon|Shmem):\s+(\d+)/gm) || (resident[at] ?? 0),
  );
  if (sum(shares) > maxKib) onMemory(Number(pids[shares.indexOf(Math.max(...shares))]));
}

function fieldsOf(text: string, pattern: RegExp): number {
  return sum([...text.matchAll(pattern)].map(([, value]) => Number(value)));
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** A process can end between the listing and the reading. */
function orIfGone<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}
