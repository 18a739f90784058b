import type { Command } from "commander";
import { type CheckAllFlags, checkAllOptions } from "../check/all/flags.js";
import { addEnvironmentFlags, ENV_ARGUMENT, environmentId } from "../flags/environment.js";
import { commaList, flag, seconds, toMs, whole } from "../flags/values.js";
import { print, printJson } from "../terminal.js";
import { UsageError } from "../usage-error.js";

interface CheckFlags extends CheckAllFlags {
  all?: boolean;
  stateColumns?: string[];
}

export function addCheck(program: Command): void {
  const command = program
    .command("check")
    .summary("Find what would break in a pool.")
    .description(
      "Find what would break in a pool. Needs no model. With --all, find the tasks that are unfit to train on.",
    )
    .argument("<env>", ENV_ARGUMENT, environmentId)
    .addOption(
      flag("-n, --num-examples <n>", "rows to read of each dataset (default: 1000; with --all, all)", whole(1)),
    )
    .addOption(flag("-C, --state-columns <a,b>", "the keys of state that must be savable (default: all)", commaList))
    .addOption(
      flag(
        "--timeout <seconds>",
        "for one rollout, and for a blocked worker (default: 20; with --all, 3600 for a rollout)",
        seconds,
      ),
    )
    .addOption(
      flag("--startup-timeout <seconds>", "to load, or to build a dataset (default: 120; with --all, 600)", seconds),
    )
    .option("--json", "print { ok, checks }, or with --all { ok, tasks, exclude, ... }")
    .addHelpText(
      "after",
      "\nExit status: 0 nothing found; 1 a check failed, or a task is suspect or had an error; 2 could not run.",
    );
  addEnvironmentFlags(command);
  command.optionsGroup("Every task:").option("--all", "try each task with its baseline, with nothing, and with cheats");
  const onlyWithAll = checkAllOptions();
  for (const option of onlyWithAll) command.addOption(option);
  command.action(async (env: string, flags: CheckFlags) => {
    if (flags.all) {
      if (flags.stateColumns) throw new UsageError("-C/--state-columns is for check without --all.");
      process.exitCode = await (await import("../check/all/check-all.js")).checkAll(env, flags);
      return;
    }
    const stray = onlyWithAll.find((option) => option.attributeName() in flags);
    if (stray) throw new UsageError(`${stray.long} needs --all.`);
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
