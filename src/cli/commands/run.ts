import type { Command } from "commander";
import { startFirstWorker } from "../first-worker.js";
import { allowCacheBeforeArgument } from "../flags/bare-cache.js";
import { addLoadingFlags } from "../flags/environment.js";
import { addModelFlags, checkModelFlags } from "../flags/model.js";
import { addOutcomeFlags, recordTyped } from "../flags/outcome.js";
import { addPoolFlags } from "../flags/pool.js";
import { addRunFlags } from "../flags/run.js";
import { commaList, flag } from "../flags/values.js";
import type { PlanFlags } from "../plan/flags.js";

const CHOSEN_ROWS_ADVICE =
  "A plan runs whole sources. For some of its rows, give the plan to rollpool eval, with the model and its server.\n";

/** `eval` has these flags, so Commander's "unknown option" alone would look like a mistake. */
function adviseOnChosenRows(command: Command): void {
  const { outputError } = command.configureOutput();
  command.configureOutput({
    outputError(text, write) {
      outputError?.(text, write);
      if (/unknown option '--(ids|wrong-in)['=]/.test(text)) write(CHOSEN_ROWS_ADVICE);
    },
  });
}

export function addRun(program: Command): void {
  const command = program
    .command("run")
    .summary("Run several task sets from one file.")
    .description("Run several sources from a run file, or from a manifest that was frozen from one.")
    .argument("<plan>", "a .toml run file, or a .json manifest")
    .addHelpText(
      "after",
      "\nFlags win over the plan, except for what a manifest pins. Exit statuses are those of eval.",
    )
    .optionsGroup("Plan:")
    .option("--dry-run", "show what would run, and call no model")
    .option("--held-out", "only the held-out sources")
    .addOption(flag("--source <a,b>", "only these sources", commaList));
  addLoadingFlags(command);
  addModelFlags(command, "optional");
  addRunFlags(command, "no selection");
  addPoolFlags(command);
  addOutcomeFlags(command);
  adviseOnChosenRows(command);
  const typed = recordTyped(command);
  allowCacheBeforeArgument(command, typed);
  command.action(async (plan: string, flags: PlanFlags) => {
    checkModelFlags(flags, typed);
    if (!flags.dryRun && flags.connect === undefined) startFirstWorker(flags);
    process.exitCode = await (await import("../plan/run.js")).runPlan(plan, flags, typed);
  });
}
