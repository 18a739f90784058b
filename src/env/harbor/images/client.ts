// Runs the engine's client for a build or a pull, so that nothing of it outlasts its limit or the caller.
import { spawn } from "node:child_process";
import { RollpoolError } from "../../../core/errors.js";
import { WORKER_TAG } from "../../../core/reaper.js";
import type { Engine } from "../../../sandbox/engine.js";

/**
 * Runs its arguments, and stops them once its own input closes, as it does when the caller dies.
 * A podman that is told to end leaves its RUN step running, and its containers on the disk. So the step's processes,
 * which have a namespace of their own, are killed first. Podman then sees a failed build, and clears up after it.
 * The second cat keeps the client from dying of a broken pipe meanwhile.
 */
const SUPERVISOR = `exec 3<&0
"$@" </dev/null 3<&- > >(cat; exec cat >/dev/null) 2>&1 &
client=$!
end_step() {
  local child
  for child in $(cat /proc/$1/task/*/children); do
    if [[ /proc/$child/ns/pid -ef /proc/$$/ns/pid ]]; then end_step "$child"; else kill -s KILL "$child"; fi
  done
}
{
  read -r _ <&3
  for _ in {1..25}; do end_step $client; sleep 0.2; done
  kill -s TERM $client
  sleep 5
  kill -s KILL $client
} &>/dev/null &
watcher=$!
wait $client
status=$?
kill $watcher
exit $status`;

export interface ClientCall {
  timeoutMs: number;
  signal: AbortSignal;
  onOutput(text: string): void;
}

/** Resolves to how the client ended. Rejects with the signal's reason once it has stopped for that. */
export async function runClient(
  engine: Engine,
  args: readonly string[],
  { timeoutMs, signal, onOutput }: ClientCall,
): Promise<"done" | "failed" | "time"> {
  signal.throwIfAborted();
  // A dead worker's reaper kills whatever has its tag, and the supervisor must live on to clear up.
  const { [WORKER_TAG]: _tag, ...env } = process.env;
  const child = spawn("bash", ["-c", SUPERVISOR, "rollpool-build", engine.program, ...args], {
    env,
    cwd: "/",
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  child.stdin.on("error", () => {});
  child.stdout.setEncoding("utf8").on("data", onOutput);
  const stop = (): void => {
    child.stdin.destroy();
  };
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    stop();
  }, timeoutMs);
  signal.addEventListener("abort", stop);
  try {
    const status = await new Promise<number | null>((resolve, reject) => {
      child.on("close", resolve).on("error", (cause) => {
        reject(new RollpoolError("SANDBOX_FAILED", `A build needs bash, which did not start: ${cause.message}`));
      });
    });
    signal.throwIfAborted();
    if (status === 0) return "done";
    return isLate ? "time" : "failed";
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}
