// Finds the flag that sets a library option, from the flags' own definitions.
import type { Command, Option } from "commander";

/** A flag is named after its option, less the unit (`--stall-timeout` sets `stallTimeoutMs`), except for these. */
const OPTION_OF_FLAG = new Map([
  ["--allow-host", "allowHosts"],
  ["--allow-model", "allowModels"],
  ["--allow-origin", "allowOrigins"],
  ["--api-base-url", "baseUrl"],
  ["--env-args", "args"],
  ["--header", "headers"],
  ["--max-retries", "maxModelRetries"],
]);

const flagsByOption = new Map<string, Option>();

/** Takes the flags of every command, since one command's message may advise running another. */
export function registerFlags(program: Command): void {
  for (const flag of program.commands.flatMap((command) => command.options)) {
    const option = OPTION_OF_FLAG.get(flag.long ?? "") ?? flag.attributeName();
    if (!flagsByOption.has(option)) flagsByOption.set(option, flag);
  }
}

export function flagOf(option: string): Option | undefined {
  return flagsByOption.get(option.replace(/(Ms|Mb|Usd)$/, ""));
}

/** Both spellings of a flag, as in `-r/--rollouts-per-example`. */
export function fullName(flag: Option): string {
  return [flag.short, flag.long].filter(Boolean).join("/");
}
