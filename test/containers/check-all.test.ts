import { join } from "node:path";
import { expect, test } from "vitest";
import type { Report } from "../../dist/src/cli/check/all/report.js";
import { runCli } from "../support/cli.js";
import { needsPodman } from "../support/containers.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const rewardIf = (condition: string) =>
  `#!/bin/bash\necho checking\nif ${condition}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n`;

test("check --all tries Harbor tasks, with or without a solution", async (context) => {
  const cwd = scratchDir();
  const config = `[environment]\ndocker_image = "${needsPodman(context)}"\nworkdir = "/tmp"\n`;
  const tasks = {
    free: { "tests/test.sh": rewardIf("true") },
    gpu: { "tests/test.sh": rewardIf("true"), "task.toml": `${config}gpus = 1\n` },
    planted: { "tests/test.sh": rewardIf("[ -f reward.txt ]") },
    sound: { "tests/test.sh": rewardIf("[ -f done ]"), "solution/solve.sh": "#!/bin/bash\ntouch done\n" },
  };
  for (const [name, files] of Object.entries(tasks)) {
    writeFiles(join(cwd, "tasks", name), { "instruction.md": `Do ${name}.`, "task.toml": config, ...files });
  }
  const flags = ["--all", "--json", "-w", "1", "--trials", "baseline,reward_file"];
  const { status, stdout, stderr } = await runCli(["check", "harbor", "-a", '{"tasks": "tasks"}', ...flags], { cwd });
  expect(status, stderr).toBe(1);
  const report: Report = JSON.parse(stdout);
  const statuses = report.tasks.map(({ example_id, trials }) => [example_id, trials.map((trial) => trial.status)]);
  // The trials are the baseline, doing nothing, and the planted file.
  expect(Object.fromEntries(statuses)).toEqual({
    free: ["skipped", "suspect", "skipped"],
    gpu: ["skipped", "error", "skipped"],
    planted: ["skipped", "ok", "suspect"],
    sound: ["ok", "ok", "ok"],
  });
  expect(report.tasks[0]?.trials[0]?.message).toBe("The task has no solution.");
  expect(report.tasks[0]?.trials[1]?.evidence?.verifier_output).toContain("checking");
  expect(report.exclude).toEqual([{ source: null, split: null, ids: ["free", "planted"] }]);
});
