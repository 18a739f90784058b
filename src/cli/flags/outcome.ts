// The flags under "Outcome:" in --help, which decide what is printed and the exit status.
import type { Command } from "commander";
import type { TypedFlag } from "../evaluate/resume-command.js";
import { flag, number, text } from "./values.js";

export function addOutcomeFlags(command: Command): void {
  const share = number("a share from 0 to 1", (value) => value >= 0 && value <= 1);
  command
    .optionsGroup("Outcome:")
    .addOption(flag("--min-reward <reward>", "exit 1 if the mean reward is lower, or unknown", number("a number")))
    .addOption(flag("--max-error-rate <share>", "exit 1 if more of the rollouts fail (default: 0)", share))
    .addOption(flag("--baseline <dir>", "compare with this earlier run or matrix", text))
    .option("--fail-on-regression", "exit 1 if any source is clearly worse than in --baseline")
    .addOption(flag("--by <column>", "break the figures down by task, or by a key of info", text))
    .option("--json", "print the metadata, alone on stdout")
    .option("-v, --verbose", "log pool events, stacks and a sample transcript");
}

/** Fills with the flags as they are given, for the command that resumes. Call it once all have been added. */
export function recordTyped(command: Command): TypedFlag[] {
  const typed: TypedFlag[] = [];
  for (const option of command.options)
    command.on(`option:${option.name()}`, (value?: string | null) => typed.push({ option, value: value ?? undefined }));
  return typed;
}
