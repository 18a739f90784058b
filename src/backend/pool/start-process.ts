import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { startReaper, WORKER_TAG } from "../../core/reaper.js";
import type { HandleEvents, WorkerHandle } from "./worker-handle.js";

const ENTRY = fileURLToPath(new URL("../../../workers/process.js", import.meta.url));
/** The caller's other flags, such as `--inspect` or a test runner's, would break a worker. */
const INHERITED_FLAG = /^--(max[-_]old[-_]space[-_]size=|stack[-_]size=|enable-source-maps$)/;
/** How long to wait for a dead worker's pipes to close. A child process that escaped may be holding them open. */
const DRAIN_MS = 500;

// A process group of its own shields the worker from a terminal's Ctrl-C, and lets one signal reach its children.
const hasProcessGroup = process.platform !== "win32";

interface WorkerProcess {
  child: ChildProcess;
  /** These are in the order of their descriptors. */
  pipes: (Socket | undefined)[];
  reap: (() => Promise<void>) | undefined;
}

/** A process that was started early, and that no pool has taken yet. */
let spare: WorkerProcess | undefined;

/**
 * Starts a process for a pool that is about to be opened, so that it loads rollpool while the caller does. Like any
 * worker, it does not keep the caller alive, and ends with it. If it fails, the pool starts another and reports why.
 */
export function startSpareProcess(): void {
  try {
    spare ??= spawnWorker();
    spare.child.on("error", () => {});
  } catch {
    spare = undefined;
  }
}

function takeSpareProcess(): WorkerProcess | undefined {
  const taken = spare;
  spare = undefined;
  if (!taken) return undefined;
  const { pid, exitCode, signalCode } = taken.child;
  if (pid !== undefined && exitCode === null && signalCode === null) return taken;
  void taken.reap?.();
  return undefined;
}

function spawnWorker(): WorkerProcess {
  const tag = randomUUID();
  const child = spawn(process.execPath, [...process.execArgv.filter((flag) => INHERITED_FLAG.test(flag)), ENTRY], {
    // On Windows a plain pipe does one thing at a time, so the worker's pending read of descriptor 3 would hold up its
    // writes for ever. Descriptors 4 and 5 must stay plain, since the worker writes to them synchronously.
    stdio: ["ignore", "pipe", "pipe", "overlapped", "pipe", "pipe"],
    detached: hasProcessGroup,
    env: { ...process.env, [WORKER_TAG]: tag },
  });
  const { pid } = child;
  const reap = hasProcessGroup && pid !== undefined ? startReaper(pid, WORKER_TAG, tag) : undefined;
  const pipes = Array.from(child.stdio ?? [], (pipe) =>
    pipe instanceof Socket ? pipe.on("error", () => {}).unref() : undefined,
  );
  child.unref();
  return { child, pipes, reap };
}

export function startProcess(events: HandleEvents): WorkerHandle {
  const { child, pipes, reap } = takeSpareProcess() ?? spawnWorker();
  const { pid } = child;
  const [, stdout, stderr, channel, traces, pulses] = pipes;

  // Only the last trace id matters, which is the last four bytes.
  let lastTrace = Buffer.alloc(4);
  for (const stream of [stdout, stderr]) stream?.setEncoding("utf8").on("data", events.output);
  channel?.on("data", events.data);
  pulses?.on("data", events.pulse);
  traces?.on("data", (chunk) => {
    lastTrace = Buffer.concat([lastTrace, chunk]).subarray(-4);
  });

  let exited = false;
  const kill = (): void => {
    try {
      if (!exited && pid !== undefined) process.kill(hasProcessGroup ? -pid : pid, "SIGKILL");
    } catch {
      // Nothing is left in the group.
    }
  };
  const drained = new Promise<unknown>((resolve) => child.on("close", resolve));
  const onExit = async (how: string): Promise<void> => {
    if (exited) return;
    kill();
    exited = true;
    let timer: NodeJS.Timeout | undefined;
    // The immediate lets pipes be read first, after a turn in which the caller's own loop was blocked.
    const late = new Promise((resolve) => {
      timer = setTimeout(() => setImmediate(resolve), DRAIN_MS);
    });
    const cleanedUp = Promise.all([reap?.(), drained]);
    await Promise.race([cleanedUp, late]);
    clearTimeout(timer);
    for (const pipe of pipes) pipe?.destroy();
    events.exit(how, lastTrace.readUInt32BE());
  };
  child.on("exit", (code, signal) => onExit(signal ? `was killed by ${signal}` : `exited with code ${code}`));
  child.on("error", (error) => onExit(`could not be started (${error.message})`));

  return { pid, write: (bytes) => channel?.write(bytes), end: () => channel?.end(), kill };
}
