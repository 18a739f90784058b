import type { Command } from "commander";
import { collectSoonerIfMany } from "../../core/heap-growth.js";
import type { CommandFlags } from "../evaluate/evaluate.js";
import { startFirstWorker } from "../first-worker.js";
import { allowCacheBeforeArgument } from "../flags/bare-cache.js";
import { addEnvironmentFlags, ENV_ARGUMENT, environmentId } from "../flags/environment.js";
import { addTokenFlag } from "../flags/hosting.js";
import { addModelFlags, checkModelFlags } from "../flags/model.js";
import { addOutcomeFlags, recordTyped } from "../flags/outcome.js";
import { addPoolFlags } from "../flags/pool.js";
import { addRunFlags } from "../flags/run.js";
import { flag, seconds, text } from "../flags/values.js";
import { UsageError } from "../usage-error.js";

const EPILOGUE = `
Examples:
  rollpool eval wordle -m baseline -n 20
  rollpool eval ./my-env.ts -m my-model -b http://127.0.0.1:8080/v1 -r 8
  rollpool eval ./my-env.ts --matrix small,large -b http://127.0.0.1:8080/v1
  rollpool eval qa -a '{"dataset": "questions.csv"}' -m my-model -b http://127.0.0.1:8080/v1

Exit status: 0 done; 1 done, but a gate such as --min-reward failed;
2 could not run or finish; 129, 130 or 143 interrupted, and resumable.`;

const NO_MODEL =
  "Name a model with -m/--model, and its server with -b unless that is OpenAI's. For an environment's scripted policy, use -m baseline.";

export function addEval(program: Command): void {
  const command = program
    .command("eval")
    .summary("Run a model on an environment.")
    .description("Evaluate a model on an environment, and save the run.")
    .argument("[env]", ENV_ARGUMENT, environmentId)
    .addHelpText("after", EPILOGUE);
  addModelFlags(command);
  addEnvironmentFlags(command);
  addRunFlags(command);
  addPoolFlags(command);
  command
    .optionsGroup("Host:")
    .addOption(flag("--connect <url>", "run on a host, or a cluster at redis://..., in place of [env]", text))
    .addOption(flag("--queue <name>", "the cluster's queue", text))
    .addOption(flag("--reconnect-timeout <seconds>", "how long to wait for a host or a node (default: 120)", seconds));
  addTokenFlag(command);
  addOutcomeFlags(command);
  const typed = recordTyped(command);
  allowCacheBeforeArgument(command, typed);
  command.action(async (env: string | undefined, { model, ...flags }: CommandFlags & { model?: string }) => {
    if (env === undefined && flags.connect === undefined && typeof flags.resume === "string")
      throw new UsageError(`-R took "${flags.resume}" for its folder. Put a bare -R after the environment.`);
    checkModelFlags(flags, typed);
    // Commander's own check would come before that of a misspelt flag, and would name no way out.
    if (model === undefined && flags.matrix === undefined) throw new UsageError(NO_MODEL);
    if (env !== undefined && flags.connect === undefined) startFirstWorker(flags);
    collectSoonerIfMany(flags.maxConcurrent);
    if (model !== undefined) {
      const { evaluate } = await import("../evaluate/evaluate.js");
      process.exitCode = await evaluate(env, { ...flags, model }, typed);
      return;
    }
    const { runMatrix } = await import("../matrix/run.js");
    const entries = (flags.matrix ?? []).map((name) => ({ name, flags: { ...flags, model: name } }));
    process.exitCode = await runMatrix({ name: "eval", argument: env, typed }, flags, entries);
  });
}
