import type { Command } from "commander";

const EPILOGUE = `
Examples:
  rollpool show outputs/my-run 17         every rollout of the row whose example_id is 17
  rollpool show outputs/my-run gsm8k/17   the same, in one source of a mix

Exit status: 0 shown; 2 no such run or rollout.`;

export function addShow(program: Command): void {
  program
    .command("show")
    .summary("Say why a rollout got its score.")
    .description("Print a rollout: the sum that made its reward, each reason, its transcript and other models' calls.")
    .argument("<dir>", "the run's folder")
    .argument("<id>", "a rollout's id, or a row's example_id")
    .option("--json", "print the results, each with its reward_sum")
    .addHelpText("after", EPILOGUE)
    .action(async (dir: string, id: string, flags: { json?: boolean }) => {
      const { show } = await import("../show/show.js");
      await show(dir, id, flags);
    });
}
