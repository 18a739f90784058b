import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { TestContext } from "vitest";

type Skipper = Pick<TestContext, "skip" | "task">;

/** Skips the test, or fails it when CI is set, where a silent skip would hide lost coverage. */
export function missing(context: Skipper, what: string): never {
  if (process.env.CI) throw new Error(`This test needs ${what}, and may not be skipped when CI is set.`);
  return context.skip(`needs ${what}`);
}

/** The absolute path of something in the `shared` folder beside the repository. */
export function needsShared(context: Skipper, path: string): string {
  const found = fileURLToPath(new URL(`../../../shared/${path}`, import.meta.url));
  if (existsSync(found)) return found;
  if (!process.env.ROLLPOOL_TEST_WITHOUT_SHARED) return missing(context, `../shared/${path}`);
  // The mark tells scripts/count-tests.js that this skip was asked for.
  Object.assign(context.task.meta, { maySkip: true });
  return context.skip(`needs ../shared/${path}`);
}

/** The program, once it has run with `args` and exited with 0: `needsProgram(context, "python3", ["-c", "import trl"])`. */
export function needsProgram(context: Skipper, program: string, args: readonly string[] = ["--version"]): string {
  const { status } = spawnSync(program, args, { stdio: "ignore", timeout: 120_000 });
  return status === 0 ? program : missing(context, `"${[program, ...args].join(" ")}" to succeed`);
}
