import type { Command } from "commander";
import { addEnvironmentFlags, ENV_ARGUMENT, type EnvironmentFlags, environmentId } from "../flags/environment.js";
import { commaList, flag, seconds, toMs, whole } from "../flags/values.js";
import { print, printJson } from "../terminal.js";
import { UsageError } from "../usage-error.js";

interface CheckFlags extends EnvironmentFlags {
  numExamples?: number;
  stateColumns?: string[];
  timeout?: number;
  startupTimeout?: number;
  json?: boolean;
}

export function addCheck(program: Command): void {
  const command = program
    .command("check")
    .summary("Find what would break in a pool.")
    .description("Find what would break in a pool. Needs no model.")
    .argument("<env>", ENV_ARGUMENT, environmentId)
    .addOption(flag("-n, --num-examples <n>", "rows to read of each dataset (default: 1000)", whole(1)))
    .addOption(flag("-C, --state-columns <a,b>", "the keys of state that must be savable (default: all)", commaList))
    .addOption(flag("--timeout <seconds>", "for one rollout, and for a blocked worker (default: 20)", seconds))
    .addOption(flag("--startup-timeout <seconds>", "to load, or to build a dataset (default: 120)", seconds))
    .option("--json", "print { ok, checks }")
    .addHelpText("after", "\nExit status: 0 nothing found; 1 a check failed; 2 could not run.");
  addEnvironmentFlags(command);
  command.action(async (env: string, flags: CheckFlags) => {
    const { checkEnvironment } = await import("../check/check.js");
    const { renderChecks } = await import("../check/render.js");
    const { explain } = await import("../explain.js");
    const checks = await checkEnvironment(env, {
      args: flags.envArgs ?? {},
      limits: flags.limits,
      python: flags.python,
      maxRows: flags.numExamples ?? 1000,
      stateColumns: flags.stateColumns ?? null,
      timeoutMs: toMs(flags.timeout) ?? 20_000,
      startupTimeoutMs: toMs(flags.startupTimeout) ?? 120_000,
    }).catch((error) => {
      throw new UsageError(explain(error, false));
    });
    const ok = checks.every(({ status }) => status !== "failed");
    if (flags.json) printJson({ ok, checks });
    else print(renderChecks(checks));
    process.exitCode = ok ? 0 : 1;
  });
}
