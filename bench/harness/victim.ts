// A command that a scenario kills, whole or a worker at a time.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { childrenOf, commandOf } from "./process-tree.js";

const MAX_RUN_MS = 600_000;

export interface Victim {
  readonly isRunning: boolean;
  /** Resolves to whether the command finished, or else was killed. It rejects if the command failed. */
  readonly finished: Promise<boolean>;
  kill(): void;
  /** Kills one of its workers at random, and returns whether it had one. */
  killWorker(): boolean;
}

export function startVictim(args: readonly string[], cwd: string): Victim {
  const child = spawn(process.execPath, args, {
    cwd,
    stdio: ["ignore", "ignore", "pipe"],
    // The command must not find a real key.
    env: { ...process.env, OPENAI_API_KEY: "unused" },
    timeout: MAX_RUN_MS,
  });
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-2000);
  });
  const finished = once(child, "exit").then(([code, signal]) => {
    if (code === 0 || signal === "SIGKILL") return code === 0;
    throw new Error(`The command exited with ${code ?? signal}:\n${log}`);
  });
  // The failure is reported when `finished` is awaited, which may be a moment later.
  finished.catch(() => {});
  return {
    get isRunning() {
      return child.exitCode === null && child.signalCode === null;
    },
    finished,
    kill: () => void child.kill("SIGKILL"),
    killWorker: () => killWorkerOf(child.pid ?? 0),
  };
}

function killWorkerOf(caller: number): boolean {
  const workers = childrenOf(caller).filter((pid) => commandOf(pid).includes("workers/process.js"));
  const victim = workers[Math.floor(Math.random() * workers.length)];
  try {
    return victim !== undefined && process.kill(victim, "SIGKILL");
  } catch {
    return false;
  }
}
