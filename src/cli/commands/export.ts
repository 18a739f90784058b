import { extname } from "node:path";
import type { Command } from "commander";
import { counted } from "../../analysis/report/text.js";
import type { Format } from "../../store/export/export.js";
import { flag, number, oneOf, text } from "../flags/values.js";
import { log, print } from "../terminal.js";
import { UsageError } from "../usage-error.js";

const BY_ENDING: Record<string, Format> = { ".parquet": "parquet", ".csv": "csv", ".jsonl": "chat" };

export function addExport(program: Command): void {
  program
    .command("export")
    .summary("Write a run as Parquet, CSV, chat JSONL or ATIF.")
    .description("Write a run as Parquet, CSV, chat JSONL for fine-tuning, verifiers' classic results, or ATIF.")
    .argument("<dir>", "the run's folder")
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
        "parquet, csv, chat, verifiers or atif (default: by the ending)",
        oneOf("parquet", "csv", "chat", "verifiers", "atif"),
      ),
    )
    .addOption(flag("--min-reward <reward>", "only rollouts with at least this reward", number("a number")))
    .action(async (dir: string, flags: { output: string; format?: Format; minReward?: number }) => {
      const { output, format = BY_ENDING[extname(output).toLowerCase()], minReward } = flags;
      if (!format) throw new UsageError("Give --format, or an --output that ends in .parquet, .csv or .jsonl.");
      if (format === "verifiers" && minReward !== undefined)
        throw new UsageError("verifiers' files describe a whole run, so they take no --min-reward.");
      const { exportRun } = await import("../../store/export/export.js");
      const { written, total, finished } = await exportRun(dir, output, format, minReward);
      if (!finished) log("note: The run is not finished, so this is only what it has saved so far.");
      print(`Wrote ${written.toLocaleString("en")} of ${counted(total, "rollout")} to ${output}`);
    });
}
