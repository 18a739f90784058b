import type { Command } from "commander";
import type { CompareFlags } from "../compare/flags.js";
import { flag, type Reader, text, whole } from "../flags/values.js";

const EPILOGUE = `
Examples:
  rollpool compare before after --fail-on-regression
  rollpool compare before after --by task --moved all
  rollpool compare outputs

Exit status: 0 compared; 1 a regression, with --fail-on-regression; 2 could not compare.`;

const countOrAll: Reader<number | "all"> = (given, refuse) =>
  given === "all" ? given : whole(0)(given, refuse, undefined);

export function addCompare(program: Command): void {
  program
    .command("compare")
    .summary("Say whether run B beats run A, or rank several.")
    .description(
      "Say whether run B is better than run A, example by example. More runs give each metric's trend. Several models, or a folder of runs, give a leaderboard. With --fail-on-regression or --moved, two matrices are compared entry by entry.",
    )
    .argument("<a>", "the folder of the run to compare against, or a folder of runs")
    .argument("[b]", "the folder of the new run or matrix")
    .argument("[later...]", "further runs, in order")
    .option("--fail-on-regression", "exit 1 if B is clearly worse, overall or in any source")
    .option("--leaderboard", "print only the leaderboard, whatever the runs")
    .addOption(flag("--by <column>", "break the figures down by task, or by a key of info", text))
    .addOption(flag("--moved <n>", 'list this many examples that got worse and better, or "all"', countOrAll))
    .option("--json", "print the figures as JSON")
    .addHelpText("after", EPILOGUE)
    .action(async (a: string, b: string | undefined, later: string[], flags: CompareFlags) => {
      const { compare } = await import("../compare/compare.js");
      process.exitCode = await compare(b === undefined ? [a] : [a, b, ...later], flags);
    });
}
