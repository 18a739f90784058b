import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { RollpoolError } from "../core/errors.js";
import { Output } from "./output.js";
import { findProgram } from "./programs.js";

/** A container engine, and the path of its client. */
export interface Engine {
  name: "podman" | "docker";
  program: string;
}

export interface EngineCall {
  /** Default 120,000. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Hears both streams as they arrive, as for the progress of a build. */
  onOutput?: (text: string) => void;
}

export interface EngineResult {
  /** The client's exit status, or "time" if it was ended at the limit. */
  end: number | "time";
  /** Each keeps 1 MiB, half from each end. */
  stdout: string;
  stderr: string;
}

const MAX_OUTPUT_BYTES = 2 ** 20;
/** A client that is asked to end gets this long to remove what it has half made. */
const GRACE_MS = 5000;

/** Finds the named engine on the PATH or, with no name, podman and failing that docker. */
export function findEngine(wanted?: Engine["name"]): Engine {
  const names = wanted ? [wanted] : (["podman", "docker"] as const);
  for (const name of names) {
    const program = findProgram(name);
    if (program) return { name, program };
  }
  const advice = `Install it, as with \`apt install ${wanted === "docker" ? "docker.io" : "podman"}\`.`;
  throw new RollpoolError(
    "SANDBOX_FAILED",
    `Containers need ${names.join(" or ")}, which is not on the PATH. ${advice}`,
  );
}

/** The client gets the caller's variables, which say where its engine and settings are. It leads a process group. */
export function spawnEngine(
  engine: Engine,
  args: readonly string[],
  options: { env?: NodeJS.ProcessEnv; cwd?: string } = {},
): ChildProcessWithoutNullStreams {
  return spawn(engine.program, args, { ...options, detached: true });
}

/** Runs the client to its end. Rejects only if it could not be started, and when `signal` aborts. */
export async function runEngine(engine: Engine, args: readonly string[], call: EngineCall = {}): Promise<EngineResult> {
  const { timeoutMs = 120_000, signal, onOutput } = call;
  signal?.throwIfAborted();
  const child = spawnEngine(engine, args);
  child.stdin.on("error", () => {}).end();
  const stdout = new Output(MAX_OUTPUT_BYTES);
  const stderr = new Output(MAX_OUTPUT_BYTES);
  const keepIn = (kept: Output) => (chunk: Buffer) => {
    kept.add(chunk);
    onOutput?.(chunk.toString());
  };
  child.stdout.on("data", keepIn(stdout));
  child.stderr.on("data", keepIn(stderr));

  let forced: NodeJS.Timeout | undefined;
  const end = (): void => {
    signalGroup(child.pid, "SIGTERM");
    forced ??= setTimeout(() => {
      signalGroup(child.pid, "SIGKILL");
      child.stdout.destroy();
      child.stderr.destroy();
    }, GRACE_MS);
  };
  const timer = setTimeout(end, timeoutMs);
  signal?.addEventListener("abort", end);
  try {
    const status = await new Promise<number>((resolve, reject) => {
      child.on("close", (code) => resolve(code ?? 137));
      child.on("error", (cause) => {
        reject(new RollpoolError("SANDBOX_FAILED", `${engine.name} did not start: ${cause.message}`, { cause }));
      });
    });
    signal?.throwIfAborted();
    return { end: forced ? "time" : status, stdout: stdout.text(), stderr: stderr.text() };
  } finally {
    clearTimeout(timer);
    clearTimeout(forced);
    signal?.removeEventListener("abort", end);
  }
}

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // The process group has already ended.
  }
}
