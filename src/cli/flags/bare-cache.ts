import type { Command } from "commander";
import type { TypedFlag } from "../evaluate/resume-command.js";

/** `--cache` takes the next word for its folder. Where the command would then lack its argument, that word is the argument. */
export function allowCacheBeforeArgument(command: Command, typed: readonly TypedFlag[]): void {
  const parse = command.parseOptions.bind(command);
  command.parseOptions = (words) => {
    const parsed = parse(words);
    // `words` starts at the first flag, and the program's own list at the command's name.
    const hasArgument = parsed.operands.length > 0 || command.parent?.args.length !== words.length + 1;
    const isHosted = command.getOptionValue("connect") !== undefined;
    const cache = typed.findLast(({ option }) => option.long === "--cache");
    if (hasArgument || isHosted || cache?.value === undefined || !words.includes("--cache")) return parsed;
    parsed.operands.push(cache.value);
    cache.value = undefined;
    command.setOptionValue("cache", true);
    return parsed;
  };
}
