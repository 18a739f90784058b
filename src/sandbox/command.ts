import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { RollpoolError } from "../core/errors.js";
import { Output } from "./output.js";
import type { Launch } from "./sandbox.js";

export interface Command {
  /** Run by bash. It may write notes, which do not mix with its output, to descriptor 200. */
  script: string;
  args?: readonly string[];
  input?: Buffer;
  timeoutMs: number;
  maxOutputBytes: number;
}

export interface Outcome {
  /** The exit status, or the limit at which it was ended. */
  end: number | "time" | "output";
  /** Standard output and standard error, in the order written. */
  output: Output;
  notes: string;
}

/** How much more than is kept a command may print. Reading an endless stream would hold up the worker. */
export const FLOOD_BYTES = 64 * 2 ** 20;
/** How long to read after the end. Only a process that left an unconfined command's group keeps a pipe open. */
const DRAIN_MS = 1000;
/**
 * Node's pipes are sockets, on which `>/dev/stderr` fails, so output goes through a real pipe and a `cat`. That is in a
 * group of its own, to finish after the rest is ended. The read ends when the caller dies, and ends the group.
 */
const LAUNCHER = `exec > >(set -m; cat <&0 3<&- 4>&- &); wait $!
(read _ <&3; kill -s KILL 0) >/dev/null 4>&- &
exec "$@" 3<&- 2>&1`;
/** Tells a sandbox that did not start from a command that failed. */
const STARTED = "exec 200>&4 4>&-; printf + >&200; ulimit -c 0\n";

/** Runs a command, and ends whatever it started. Rejects if it could not be started, and when `signal` aborts. */
export async function runCommand(launch: Launch, command: Command, signal: AbortSignal): Promise<Outcome> {
  signal.throwIfAborted();
  const { prefix, cwd, env } = launch;
  const program = [...prefix, "bash", "--norc", "-c", STARTED + command.script, "bash", ...(command.args ?? [])];
  const child = spawn("bash", ["--norc", "-c", LAUNCHER, "rollpool-shell", ...program], {
    cwd,
    env,
    detached: true,
    stdio: ["pipe", "pipe", "ignore", "pipe", "pipe"],
  });
  await once(child, "spawn");
  const closed = new Promise((resolve) => child.on("close", resolve));
  const output = new Output(command.maxOutputBytes);
  const notes = new Output(1024);
  let limit: "time" | "output" | undefined;
  const kill = (): void => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group has already ended.
    }
  };
  const stopAt = (reached: typeof limit): void => {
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
  const status = await new Promise<number>((resolve) =>
    child.on("exit", (code, by) => resolve(code ?? 128 + constants.signals[by ?? "SIGKILL"])),
  );
  clearTimeout(timer);
  signal.removeEventListener("abort", kill);
  kill();
  // The immediate lets a busy event loop first read what has arrived.
  const drain = setTimeout(() => setImmediate(() => child.stdio.map((stream) => stream?.destroy())), DRAIN_MS);
  await closed;
  clearTimeout(drain);

  signal.throwIfAborted();
  if (notes.totalBytes === 0) {
    const cause = limit ? `its ${command.timeoutMs} ms were over first.` : output.text().trim() || `status ${status}`;
    throw new RollpoolError("SANDBOX_FAILED", `The command could not be started: ${cause}`);
  }
  return { end: limit ?? status, output, notes: notes.text().slice(1) };
}
