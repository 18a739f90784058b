import { join } from "node:path";
import type { Command } from "commander";
import { flag, type Reader, text, whole } from "../flags/values.js";
import { log, print } from "../terminal.js";
import { UsageError } from "../usage-error.js";

const DEFAULT_MAX_ROLLOUTS = 2000;

interface ReportFlags {
  output?: string;
  markdown?: string;
  baseline?: string;
  by?: string;
  maxRollouts?: number;
}

/** The ending also keeps a slip from overwriting one of the run's own files. */
function named(pattern: RegExp, allowed: string): Reader<string> {
  return (given, refuse) => (pattern.test(given) ? given : refuse(`must be ${allowed} (got "${given}")`));
}

export function addReport(program: Command): void {
  program
    .command("report")
    .summary("Write a run or a leaderboard as HTML and Markdown.")
    .description(
      "Write a run, or the leaderboard of several, as one HTML file that works offline and as Markdown for a pull request.",
    )
    .argument("<dirs...>", "a run's folder; or several, or a folder of runs, for a leaderboard")
    .addOption(
      flag(
        "-o, --output <file>",
        "the page (default: report.html in the folder, or here for several)",
        named(/\.html?$/i, "a .html file"),
      ),
    )
    .addOption(
      flag(
        "--markdown <file>",
        "the Markdown, or - for stdout (default: beside the page, as .md)",
        named(/\.md$|^-$/i, "a .md file, or -"),
      ),
    )
    .addOption(flag("--baseline <dir>", "a run to compare it with", text))
    .addOption(flag("--by <column>", "break the figures down by task, or by a key of info", text))
    .addOption(flag("--max-rollouts <n>", `transcripts of each run (default: ${DEFAULT_MAX_ROLLOUTS})`, whole(0)))
    .action(async (dirs: [string, ...string[]], flags: ReportFlags) => {
      const {
        output = join(dirs.length === 1 ? dirs[0] : ".", "report.html"),
        markdown = output.replace(/\.html?$/i, ".md"),
      } = flags;
      const { isForLeaderboard, makeLeaderboardReport, makeReport, saveReport } = await import(
        "../../analysis/view/report.js"
      );
      const options = { by: flags.by, maxRollouts: flags.maxRollouts ?? DEFAULT_MAX_ROLLOUTS };
      const ranks = isForLeaderboard(dirs);
      if (ranks && flags.baseline !== undefined) {
        throw new UsageError("--baseline is for a report of one run. To rank it with the others, name it beside them.");
      }
      const report = await (ranks
        ? makeLeaderboardReport(dirs, options)
        : makeReport(dirs[0], flags.baseline, options));
      await saveReport(output, report.html);
      if (markdown !== "-") await saveReport(markdown, report.markdown);
      for (const notice of report.notices) log(`note: ${notice}`);
      if (markdown === "-") log(`Wrote ${output}`);
      print(markdown === "-" ? report.markdown.trimEnd() : `Wrote ${output} and ${markdown}`);
    });
}
