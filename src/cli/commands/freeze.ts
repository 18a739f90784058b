import type { Command } from "commander";
import { addPythonFlag } from "../flags/environment.js";
import { flag, text } from "../flags/values.js";
import type { FreezeFlags } from "../plan/freeze.js";

export function addFreeze(program: Command): void {
  const command = program
    .command("freeze")
    .summary("Pin a plan's tasks, code and model.")
    .description("Write a manifest that pins a run file's tasks, code and model.")
    .argument("<plan>", "a run file")
    .addOption(flag("-o, --output <file>", "a name that ends in .json (default: PLAN.frozen.json)", text))
    .addOption(flag("-m, --model <name>", "the model to pin (default: the plan's, if any)", text))
    .addOption(flag("--model-revision <name>", "its revision, such as a commit", text))
    .option("--force", "replace a manifest that differs")
    .action(async (plan: string, flags: FreezeFlags) => (await import("../plan/freeze.js")).freeze(plan, flags));
  addPythonFlag(command);
}
