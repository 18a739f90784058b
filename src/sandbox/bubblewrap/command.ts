import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { RollpoolError } from "../../core/errors.js";
import { FLOOD_BYTES, Output } from "../output.js";
import type { Launch } from "./launch.js";
import { firstPidOf, watchUsage } from "./usage.js";

export interface Command {
  /** A bash script. It may write notes, which do not mix with its output, to descriptor 200. */
  script: string;
  args?: readonly string[];
  input?: Buffer;
  timeoutMs: number;
  maxOutputBytes: number;
}

type Limit = "time" | "output" | "memory" | "processes";

export interface Outcome {
  /** The exit status, or the limit at which it was ended. */
  end: number | Limit;
  /** Standard output and standard error, in the order written. */
  output: Output;
  notes: string;
}

/**
 * How long output is still read after a command has ended. The limit matters only for an unconfined command, whose
 * children can leave its process group and keep a pipe open.
 */
const DRAIN_MS = 1000;
const MAX_NOTE_BYTES = 1024;
/**
 * Node's pipes are sockets, on which `>/dev/stderr` fails, so output goes through a real pipe and a `cat`. The `cat`
 * has a process group of its own, so that it can finish after the command is killed. The `read` returns when the
 * worker dies, and the command's process group is then killed.
 */
const LAUNCHER = `exec > >(set -m; cat <&0 3<&- 4>&- 5>&- &); wait $!
(read _ <&3; kill -s KILL 0) >/dev/null 4>&- 5>&- &
exec "$@" 3<&- 2>&1`;
/** Writes one byte of notes before the script runs. Without that byte, it was the sandbox that failed to start. */
const STARTED = "exec 200>&4 4>&-; printf + >&200; ulimit -c 0\n";

/** Runs a command, and ends whatever it started. Rejects if it could not be started, and when `signal` aborts. */
export async function runCommand(launch: Launch, command: Command, signal: AbortSignal): Promise<Outcome> {
  signal.throwIfAborted();
  const child = spawnCommand(launch, command);
  await once(child, "spawn");
  const closed = new Promise((resolve) => child.on("close", resolve));
  const output = new Output(command.maxOutputBytes);
  const notes = new Output(MAX_NOTE_BYTES);
  let limit: Limit | undefined;
  const kill = (): void => killProcessGroup(child);
  const stopAt = (reached: Limit): void => {
    limit ??= reached;
    kill();
  };
  const keepIn = (kept: Output) => (chunk: Buffer) => {
    kept.add(chunk);
    if (kept.totalBytes > command.maxOutputBytes + FLOOD_BYTES) stopAt("output");
  };
  for (const stream of child.stdio) stream?.on("error", () => {});
  child.stdout?.on("data", keepIn(output));
  child.stdio[4]?.on("data", keepIn(notes));
  child.stdin?.end(command.input);

  const timer = setTimeout(stopAt, command.timeoutMs, "time");
  signal.addEventListener("abort", kill);
  if (signal.aborted) kill();
  const endWatch = watchCommand(child, launch, stopAt);
  const status = await exitStatusOf(child);
  endWatch();
  clearTimeout(timer);
  signal.removeEventListener("abort", kill);
  kill();
  // The immediate lets a busy event loop read what has arrived before the streams are destroyed.
  const drain = setTimeout(() => setImmediate(destroyStreams, child), DRAIN_MS);
  await closed;
  clearTimeout(drain);

  signal.throwIfAborted();
  if (notes.totalBytes === 0) {
    const cause = limit ? `its ${command.timeoutMs} ms were over first.` : output.text().trim() || `status ${status}`;
    throw new RollpoolError("SANDBOX_FAILED", `The command could not be started: ${cause}`);
  }
  return { end: limit ?? status, output, notes: notes.text().slice(1) };
}

/** The watch starts with the first byte of notes, since until then the sandbox may still see the machine's processes. */
function watchCommand(child: ChildProcess, { limits }: Launch, stopAt: (limit: Limit) => void): () => void {
  if (!limits) return () => {};
  const firstPid = firstPidOf(child, 5);
  const hasStarted = new Promise((resolve) => child.stdio[4]?.once("data", resolve));
  return watchUsage(
    hasStarted.then(() => firstPid),
    limits,
    { onMemory: () => stopAt("memory"), onProcesses: () => stopAt("processes") },
  );
}

function spawnCommand({ prefix, cwd, env, limits }: Launch, { script, args = [] }: Command): ChildProcess {
  const program = [...prefix, "bash", "--norc", "-c", STARTED + script, "bash", ...args];
  return spawn("bash", ["--norc", "-c", LAUNCHER, "rollpool-shell", ...program], {
    cwd,
    env,
    detached: true,
    stdio: ["pipe", "pipe", "ignore", "pipe", "pipe", limits ? "pipe" : "ignore"],
  });
}

/** As in a shell, a process that a signal ended has the status 128 plus the signal's number. */
function exitStatusOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
  });
}

function killProcessGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch {
    // The process group has already ended.
  }
}

function destroyStreams(child: ChildProcess): void {
  for (const stream of child.stdio) stream?.destroy();
}
