import type { Command } from "commander";
import { flag, text } from "../flags/values.js";
import { print, printJson } from "../terminal.js";

export function addMerge(program: Command): void {
  program
    .command("merge")
    .summary("Join the shards of a run.")
    .description("Join the shards of a run into what one run would have saved.")
    .argument("<dirs...>", "each shard's folder, in any order")
    .addOption(flag("-o, --output <dir>", "required; a new folder for the whole run", text).makeOptionMandatory())
    .option("--json", "print the metadata")
    .action(async (dirs: string[], flags: { output: string; json?: boolean }) => {
      const [{ mergeShards }, { renderSummary }, { causesIn }] = await Promise.all([
        import("../../store/merge.js"),
        import("../print/summary.js"),
        import("../print/examples.js"),
      ]);
      const metadata = await mergeShards(dirs, flags.output);
      if (flags.json) printJson(metadata);
      else print(renderSummary(metadata, await causesIn(metadata)));
    });
}
