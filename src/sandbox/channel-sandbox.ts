import { RollpoolError } from "../core/errors.js";
import { validate, validateOptions } from "../core/validation.js";
import { commandOptionsSchema, textSchema } from "./call-options.js";
import type { Channel } from "./channel.js";
import type { CommandOptions, CommandResult, Sandbox } from "./contract.js";
import { readFile, writeFile } from "./files.js";
import { quote } from "./quoting.js";

/** How a driver starts a command as some user. */
export interface Identity {
  /** What goes before bash. */
  prefix: string[];
}

/** What differs between drivers, once the sandbox has started. */
export interface Started {
  channel: Channel;
  cwd: string;
  env: Record<string, string> | undefined;
  /** Takes undefined for the sandbox's own user. */
  identityOf(user: string | undefined): Promise<Identity>;
  /** Ends the sandbox, and resolves when nothing of it is left. */
  remove(): Promise<void>;
}

const START_TIMEOUT_MS = 120_000;

/** Runs a driver's own script as the first process's user, and returns what it prints. */
export async function runOwnScript(channel: Channel, script: string, signal?: AbortSignal): Promise<string> {
  const bounds = { timeoutMs: START_TIMEOUT_MS, maxOutputBytes: 2 ** 20, maxErrorBytes: 2048 };
  const { end, stdout, stderr } = await channel.run({ prefix: [], script, signal, ...bounds });
  if (end === 0) return stdout;
  throw new RollpoolError(
    "SANDBOX_FAILED",
    `The sandbox could not be set up: ${stderr.trim() || `it ended with ${end}`}`,
  );
}

/** The contract, for any driver that opens a channel. */
export function sandboxOver(started: Started): Sandbox {
  const { channel } = started;
  let stopped: Promise<void> | undefined;

  async function run(command: string, options: CommandOptions = {}): Promise<CommandResult> {
    validate(textSchema, command, "INVALID_OPTIONS", "The command");
    const { user, cwd, env, ...rest } = validateOptions(commandOptionsSchema, options, "run");
    if (stopped) throw stoppedError();
    const { prefix } = await started.identityOf(user);
    const variables = Object.entries({ ...started.env, ...env }).map(([name, value]) => `${name}=${quote(value)}`);
    const folder = quote(cwd ?? started.cwd);
    // An earlier command may have removed the sandbox's own working directory.
    const remake = cwd === undefined ? `[[ -d ${folder} ]] || mkdir -p ${folder}; ` : "";
    const exported = variables.length > 0 ? `export ${variables.join(" ")}; ` : "";
    const script = `${remake}cd ${folder} || exit; ${exported}eval ${quote(command)}`;
    return channel.run({ ...rest, prefix, script, maxErrorBytes: rest.maxErrorBytes ?? rest.maxOutputBytes });
  }

  return {
    run,
    readFile: (path, options) => readFile({ run }, path, options),
    writeFile: (path, data, options) => writeFile({ run }, path, data, options),
    stop() {
      channel.close(stoppedError());
      stopped ??= started.remove();
      return stopped;
    },
  };
}

export function stoppedError(): RollpoolError {
  return new RollpoolError("CLOSED", "The sandbox has been stopped.");
}
