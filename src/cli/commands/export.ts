import { extname, relative } from "node:path";
import type { Command } from "commander";
import { counted } from "../../analysis/report/text.js";
import type { Exported, Format } from "../../store/export/export.js";
import { flag, number, oneOf, text } from "../flags/values.js";
import { log, print } from "../terminal.js";
import { UsageError } from "../usage-error.js";

interface ExportFlags {
  output: string;
  format?: Format | "junit";
  minReward?: number;
}

const BY_ENDING: Record<string, ExportFlags["format"]> = {
  ".parquet": "parquet",
  ".csv": "csv",
  ".jsonl": "chat",
  ".xml": "junit",
};

export function addExport(program: Command): void {
  program
    .command("export")
    .summary("Write a run as Parquet, CSV, JUnit and more.")
    .description(
      "Write a run as Parquet, CSV, chat JSONL for fine-tuning, verifiers' classic results, ATIF, or JUnit XML for CI.",
    )
    .argument("<dir>", "the run's folder; for junit, also a folder of runs")
    .addOption(
      flag(
        "-o, --output <path>",
        "required; a new file, or a folder for verifiers and atif",
        text,
      ).makeOptionMandatory(),
    )
    .addOption(
      flag(
        "-f, --format <name>",
        "parquet, csv, chat, verifiers, atif or junit (default: by the ending)",
        oneOf("parquet", "csv", "chat", "verifiers", "atif", "junit"),
      ),
    )
    .addOption(flag("--min-reward <reward>", "only rollouts with at least this reward", number("a number")))
    .action(async (dir: string, flags: ExportFlags) => {
      const { output, format = BY_ENDING[extname(output).toLowerCase()], minReward } = flags;
      if (!format) throw new UsageError("Give --format, or an --output that ends in .parquet, .csv, .jsonl or .xml.");
      if (format === "verifiers" && minReward !== undefined)
        throw new UsageError("verifiers' files describe a whole run, so they take no --min-reward.");
      if (format === "junit" && minReward !== undefined)
        throw new UsageError("A JUnit report takes no --min-reward, which would hide its failures.");
      const { exportRun } = await import("../../store/export/export.js");
      const { written, total, finished } = await (format === "junit"
        ? toJunit(dir, output)
        : exportRun(dir, output, format, minReward));
      if (!finished) log("note: The run is not finished, so this is only what it has saved so far.");
      print(`Wrote ${written.toLocaleString("en")} of ${counted(total, "rollout")} to ${output}`);
    });
}

async function toJunit(dir: string, output: string): Promise<Exported> {
  const { runsBelow } = await import("../../analysis/leaderboard/run-dirs.js");
  const { exportJunit } = await import("../../store/export/junit/write.js");
  const runs = runsBelow(dir).map((run) => ({ dir: run, name: relative(dir, run) }));
  const { unstartedEntries } = await import("../../store/matrix.js");
  return exportJunit(runs.length > 0 ? runs : [{ dir }], output, unstartedEntries(dir));
}
