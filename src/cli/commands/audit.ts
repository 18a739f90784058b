import type { Command } from "commander";
import { counted } from "../../analysis/report/text.js";
import { flag, number, type Reader, text } from "../flags/values.js";
import { print, printJson } from "../terminal.js";

/** Commander turns `--no-errors` into `errors: false`. */
interface AuditFlags {
  errors: boolean;
  timeouts: boolean;
  rewards?: number[];
  manifest?: string;
  json?: boolean;
}

const reward = number("a list of numbers, such as 0,1");
const rewards: Reader<number[]> = (given, refuse) => given.split(",").map((item) => reward(item, refuse, undefined));

export function addAudit(program: Command): void {
  program
    .command("audit")
    .summary("Check that a saved run is sound.")
    .description("Check a saved run: counts, ids, order, checksums and the summary.")
    .argument("<dir>", "the run's folder")
    .option("--no-errors", "require that no rollout failed")
    .option("--no-timeouts", "require that no rollout timed out")
    .addOption(flag("--rewards <a,b>", "require that each reward is one of these", rewards))
    .addOption(flag("--manifest <file>", "require each of its tasks exactly group_size times", text))
    .option("--json", "print { rollouts, problems }")
    .addHelpText("after", "\nExit status: 0 sound; 1 something is wrong; 2 not a run.")
    .action(async (dir: string, flags: AuditFlags) => {
      const { auditRun } = await import("../../store/audit.js");
      const options = { noErrors: !flags.errors, noTimeouts: !flags.timeouts, allowedRewards: flags.rewards };
      const { rollouts, problems } = await auditRun(dir, options);
      if (flags.manifest !== undefined && rollouts > 0)
        problems.push(...(await (await import("../../plan/audit.js")).auditAgainst(dir, flags.manifest)));
      const verdict = problems.length === 0 ? "no problems" : `${counted(problems.length, "problem")}:`;
      if (flags.json) printJson({ rollouts, problems });
      else print([`${dir}: ${counted(rollouts, "rollout")}, ${verdict}`, ...problems].join("\n  "));
      process.exitCode = problems.length === 0 ? 0 : 1;
    });
}
