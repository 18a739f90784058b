import type { Command } from "commander";
import type { RescoreFlags } from "../evaluate/rescore.js";
import { allowCacheBeforeArgument } from "../flags/bare-cache.js";
import { addLoadingFlags, ENV_ARGUMENT } from "../flags/environment.js";
import { cacheFlag, modelsFlag, retryFlags } from "../flags/model.js";
import { addOutcomeFlags, recordTyped } from "../flags/outcome.js";
import { addPoolFlags } from "../flags/pool.js";
import { addRunFlags } from "../flags/run.js";
import { flag, jsonObject, text } from "../flags/values.js";

const EPILOGUE = `
Examples:
  rollpool rescore outputs/my-run
  rollpool rescore outputs/my-qa-run -a '{"scorer": "contains"}'
  rollpool rescore outputs/my-run --env ./stricter.ts --run-dir outputs/stricter

The rubric gets the state that the run saved with -C, and is refused if it reads more,
unless --replay rebuilds it. The built-in games are always replayed.
Exit statuses are those of eval.`;

export function addRescore(program: Command): void {
  const command = program
    .command("rescore")
    .summary("Score a run again, with today's rubric.")
    .description("Score a run's completions with today's rubric, into a new run. No policy is called.")
    .argument("<dir>", "a finished run, which is left as it is")
    .addHelpText("after", EPILOGUE)
    .optionsGroup("Environment:")
    .addOption(flag("--env <env>", `${ENV_ARGUMENT}, or a plan (default: the run's)`, text))
    .addOption(flag("-a, --env-args <json>", "arguments to change; null takes one out", jsonObject('{"strict": true}')))
    .option("--replay", "rebuild the state: run setup, and every step and tool call, again");
  addLoadingFlags(command);
  command.optionsGroup("Model:");
  for (const option of [modelsFlag(), ...retryFlags(), cacheFlag()]) command.addOption(option);
  addRunFlags(command, "only scoring");
  addPoolFlags(command);
  addOutcomeFlags(command);
  const typed = recordTyped(command);
  allowCacheBeforeArgument(command, typed);
  command.action(async (dir: string, flags: RescoreFlags) => {
    process.exitCode = await (await import("../evaluate/rescore.js")).rescore(dir, flags, typed);
  });
}
