import type { Command } from "commander";
import { flag, text } from "../flags/values.js";
import { print, printJson } from "../terminal.js";

interface MergeFlags {
  output: string;
  json?: boolean;
}

export function addMerge(program: Command): void {
  program
    .command("merge")
    .summary("Join the shards of a run.")
    .description("Join the shards of a run, or of a matrix, into what one run would have saved.")
    .argument("<dirs...>", "each shard's folder, in any order")
    .addOption(flag("-o, --output <dir>", "required; a new folder for the whole run", text).makeOptionMandatory())
    .option("--json", "print the metadata")
    .action(async (dirs: string[], flags: MergeFlags) => {
      const { readMatrix } = await import("../../store/matrix.js");
      if (dirs.some((dir) => readMatrix(dir))) return mergeEachEntry(dirs, flags);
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

async function mergeEachEntry(dirs: readonly string[], { output, json }: MergeFlags): Promise<void> {
  const { mergeMatrices } = await import("../../store/merge-matrix.js");
  const { leaderboardOf } = await import("../../analysis/leaderboard/leaderboard.js");
  const { renderLeaderboard } = await import("../../analysis/leaderboard/render.js");
  const leaderboard = await leaderboardOf(await mergeMatrices(dirs, output));
  if (json) printJson(leaderboard);
  else print(renderLeaderboard(leaderboard));
}
