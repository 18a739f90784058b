import { spawn } from "node:child_process";
import { once } from "node:events";

export interface Remover {
  /** Runs the script now, and says whether it succeeded. */
  remove(): Promise<boolean>;
  /** Ends the shell without running the script. */
  dismiss(): Promise<void>;
}

/**
 * Starts a shell that runs `script` when its input closes, which also happens when this process dies. So a crash leaves
 * nothing behind. `env` must not hold a worker's tag, or the worker's reaper would kill the shell first.
 */
export async function startRemover(script: string, args: readonly string[], env: NodeJS.ProcessEnv): Promise<Remover> {
  const shell = spawn("/bin/sh", ["-c", `read _ && exit\n${script}`, "rollpool-remover", ...args], {
    cwd: "/",
    env,
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  await once(shell, "spawn");
  shell.stdin.on("error", () => {});
  const succeeded = new Promise<boolean>((resolve) => shell.on("exit", (status) => resolve(status === 0)));
  return {
    remove() {
      shell.stdin.destroy();
      return succeeded;
    },
    async dismiss() {
      shell.stdin.end("\n");
      await succeeded;
    },
  };
}
