import type { Command } from "commander";
import { startFirstWorker } from "../first-worker.js";
import { addEnvironmentFlags, ENV_ARGUMENT, environmentId } from "../flags/environment.js";
import { addAllowModelFlag, addDrainFlag, addTokenFlag } from "../flags/hosting.js";
import { MODELS_EXAMPLE } from "../flags/model.js";
import { addPoolFlags } from "../flags/pool.js";
import { commaList, flag, jsonObject, seconds, text, whole } from "../flags/values.js";
import type { ServeFlags } from "../serve/host.js";
import { UsageError } from "../usage-error.js";

const EPILOGUE = `
Examples:
  rollpool serve wordle --port 0
  ROLLPOOL_TOKEN=... rollpool serve ./my-env.ts --host 0.0.0.0 --allow-model http://gpu:8000/v1
  rollpool serve wordle --prime-rl 5000 --allow-model http://localhost:8000/v1

Once it is ready, it prints its URL on stdout, and then any address for prime-rl.
SIGTERM and Ctrl-C drain it, and it exits with 0.`;

/** The first worker starts before stdin is read, so it needs `--isolation` as a flag. */
const OWNED_FLAGS = new Set(["--owned", "--isolation", "--verbose"]);

function refuseOtherFlags(command: Command): void {
  for (const option of command.options) {
    const isGiven = command.getOptionValueSource(option.attributeName()) === "cli";
    if (isGiven && !OWNED_FLAGS.has(option.long ?? "")) {
      throw new UsageError(`${option.long} cannot be used with --owned, which takes its settings on stdin.`);
    }
  }
}

export function addServe(program: Command): void {
  const command = program
    .command("serve")
    .summary("Host an environment for trainers and clients.")
    .description("Host an environment for rollpool, OpenEnv, prime-rl and Python clients.")
    .argument("<env>", ENV_ARGUMENT, environmentId)
    .addHelpText("after", EPILOGUE)
    .optionsGroup("Access:")
    .addOption(flag("--host <address>", "any but loopback needs a token or --open-to-all (default: 127.0.0.1)", text))
    .addOption(flag("--port <n>", "0 picks a free one (default: 8000, or 0 with --prime-rl)", whole(0, 65_535)))
    .addOption(flag("--prime-rl <address>", "also answer prime-rl there, as PORT or tcp://HOST:PORT", text))
    .option("--owned", "for Python's rollpool.load: take all settings on stdin, and end when it closes")
    .option("--open-to-all", "let anyone who can reach the address in, with no token")
    .addOption(flag("--allow-host <names>", "other names that it is reached by, such as a proxy's", commaList))
    .addOption(flag("--allow-origin <origins>", "web pages that may call it", commaList));
  addTokenFlag(command);
  addAllowModelFlag(command);
  addDrainFlag(command);
  addEnvironmentFlags(command);
  addPoolFlags(command);
  command
    .optionsGroup("Clients:")
    .addOption(flag("-c, --max-concurrent <n>", "rollouts in flight, shared among clients (default: 1024)", whole(1)))
    .addOption(flag("--max-queued <n>", "waiting requests of one client (default: 20000)", whole(1)))
    .addOption(flag("--max-connections <n>", "open sockets (default: 16384)", whole(1)))
    .addOption(flag("--max-message-bytes <n>", "one JSON message or body (default: 16 MiB)", whole(1024, 2 ** 28)))
    .option("--feeds-dir <dir>", "let Python clients record their feeds in this folder")
    .option("-v, --verbose", "log pool events")
    .optionsGroup("Sessions:")
    .addOption(flag("--max-sessions <n>", "OpenEnv sessions (default: 10000)", whole(0)))
    .addOption(
      flag("--session-idle <seconds>", "close a session that is silent for this long (default: 3600)", seconds),
    )
    .addOption(flag("--step-timeout <seconds>", "one reset or step (default: 600)", seconds))
    .addOption(flag("--models <json>", "the environment's other models, such as a judge", jsonObject(MODELS_EXAMPLE)))
    .option("--expose-hidden", "show sessions the hidden metrics too")
    .action(async (env: string, flags: ServeFlags) => {
      if (flags.owned) refuseOtherFlags(command);
      startFirstWorker(flags);
      if (flags.owned) {
        const { serveOwned } = await import("../serve/owned.js");
        process.exitCode = await serveOwned(env, flags);
        return;
      }
      const { serve } = await import("../serve/host.js");
      process.exitCode = await serve(env, flags);
    });
}
