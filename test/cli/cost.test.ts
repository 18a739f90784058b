import { expect, test } from "vitest";
import { QUIZ } from "../store/support.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

test("a plan's limit stops the command, a higher one resumes it, and rescoring pays for no policy", async () => {
  const model = await startModel();
  const cwd = scratchDir();
  const settings = `model = "m"\nbase_url = "${model.baseUrl}"\nprice = { input = 500, output = 1000 }\nmax_cost = 0.02`;
  writeFiles(cwd, { "plan.toml": `${settings}\n[sources.quiz]\nenv = ${JSON.stringify(QUIZ)}\n` });
  const run = (...args: string[]) => runCli(["run", "plan.toml", "-w", "0", "--run-dir", "run", ...args], { cwd });

  const refused = await run("-m", "other");
  expect(refused.stderr).toMatch(/--max-cost needs the price of every model.*Set --price in/);
  const stopped = await run();
  expect(stopped.stderr).toMatch(/has cost \$0\.02.*a higher --max-cost.*To resume/s);
  expect(stopped.status).toBe(2);
  const resumed = await run("-R", "--max-cost", "1", "--price", '{"input": 1000, "output": 2000}');
  expect(resumed.stdout).toMatch(/Cost +policy +\$0\.06 +at the given price/);
  const rescored = await runCli(["rescore", "run", "-w", "0", "--json"], { cwd });
  expect(JSON.parse(rescored.stdout).cost_usd).toBe(0);
  expect(model.requests).toHaveLength(3);
});
