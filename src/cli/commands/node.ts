import type { Command } from "commander";
import { startFirstWorker } from "../first-worker.js";
import { addEnvironmentFlags, ENV_ARGUMENT, environmentId } from "../flags/environment.js";
import { addAllowModelFlag, addDrainFlag } from "../flags/hosting.js";
import { addPoolFlags } from "../flags/pool.js";
import { flag, text, whole } from "../flags/values.js";
import type { NodeFlags } from "../serve/node.js";

export function addNode(program: Command): void {
  const command = program
    .command("node")
    .description("Add this machine's pool to a cluster.")
    .argument("<env>", ENV_ARGUMENT, environmentId)
    .addHelpText(
      "after",
      "\nIt prints its name on stdout once it has joined. SIGTERM and Ctrl-C drain it, and it exits with 0.",
    )
    .optionsGroup("Cluster:")
    .addOption(
      flag("--redis <url>", "required, here or in the variable", text).env("ROLLPOOL_REDIS_URL").makeOptionMandatory(),
    )
    .addOption(flag("--queue <name>", "required", text).makeOptionMandatory())
    .addOption(flag("--name <name>", "what errors call it (default: the machine's name and the pid)", text))
    .addOption(flag("--max-groups <n>", "groups that it runs at once (default: 1024)", whole(1)))
    .option("-v, --verbose", "log pool events");
  addAllowModelFlag(command);
  addDrainFlag(command);
  addEnvironmentFlags(command);
  addPoolFlags(command);
  command.action(async (env: string, flags: NodeFlags) => {
    startFirstWorker(flags);
    process.exitCode = await (await import("../serve/node.js")).node(env, flags);
  });
}
