import { join } from "node:path";
import type { Command } from "commander";
import { flag, type Reader, text, whole } from "../flags/values.js";
import { log, print } from "../terminal.js";

const DEFAULT_MAX_ROLLOUTS = 2000;

interface ReportFlags {
  output?: string;
  markdown?: string;
  baseline?: string;
  maxRollouts?: number;
}

/** The ending also keeps a slip from overwriting one of the run's own files. */
function named(pattern: RegExp, allowed: string): Reader<string> {
  return (given, refuse) => (pattern.test(given) ? given : refuse(`must be ${allowed} (got "${given}")`));
}

export function addReport(program: Command): void {
  program
    .command("report")
    .summary("Write a run as HTML and Markdown.")
    .description("Write a run as one HTML file that works offline, and as Markdown for a pull request.")
    .argument("<dir>", "the run's folder")
    .addOption(
      flag("-o, --output <file>", "the page (default: report.html in the run)", named(/\.html?$/i, "a .html file")),
    )
    .addOption(
      flag(
        "--markdown <file>",
        "the Markdown, or - for stdout (default: beside the page, as .md)",
        named(/\.md$|^-$/i, "a .md file, or -"),
      ),
    )
    .addOption(flag("--baseline <dir>", "a run to compare it with", text))
    .addOption(flag("--max-rollouts <n>", `transcripts of each run (default: ${DEFAULT_MAX_ROLLOUTS})`, whole(0)))
    .action(async (dir: string, flags: ReportFlags) => {
      const { output = join(dir, "report.html"), markdown = output.replace(/\.html?$/i, ".md") } = flags;
      const { makeReport, saveReport } = await import("../../analysis/view/report.js");
      const report = await makeReport(dir, flags.baseline, flags.maxRollouts ?? DEFAULT_MAX_ROLLOUTS);
      await saveReport(output, report.html);
      if (markdown !== "-") await saveReport(markdown, report.markdown);
      for (const notice of report.notices) log(`note: ${notice}`);
      if (markdown === "-") log(`Wrote ${output}`);
      print(markdown === "-" ? report.markdown.trimEnd() : `Wrote ${output} and ${markdown}`);
    });
}
