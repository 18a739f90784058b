import { spawn } from "node:child_process";
import { Socket } from "node:net";

/** This variable marks a worker's process, and every process that inherits its variables. */
export const WORKER_TAG = "ROLLPOOL_WORKER";

// The `read` returns when the caller closes the pipe or dies. On Linux, the loop then finds by their tag the processes
// that have left the process group.
const SCRIPT = `read _
kill -s KILL -- "-$1"
for file in $(grep -lszxF "$2" /proc/[0-9]*/environ); do
  pid=\${file#/proc/}; kill -s KILL "\${pid%/environ}"
done`;

/**
 * Starts a shell that ends a process and everything it started, once told to or once the caller is gone. A spinning
 * process cannot notice the caller's death itself, and a watchdog thread in it would cost ten times the memory.
 * The process must lead a process group, and have `variable` set to a `tag` of its own.
 */
export function startReaper(pid: number, variable: string, tag: string): () => Promise<void> {
  const shell = spawn("/bin/sh", ["-c", SCRIPT, "rollpool-reaper", String(pid), `${variable}=${tag}`], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
    env: { PATH: "/usr/bin:/bin" },
  });
  const ended = new Promise<void>((resolve) => shell.on("exit", () => resolve()).on("error", () => resolve()));
  shell.unref();
  if (shell.stdin instanceof Socket) shell.stdin.on("error", () => {}).unref();
  return () => {
    shell.stdin?.destroy();
    return ended;
  };
}
