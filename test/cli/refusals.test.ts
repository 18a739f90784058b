import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, runShell } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

test.each([
  [["-w", "0"], 160],
  [["-w", "2"], 320],
  [["-w", "2", "--isolation", "thread"], 160],
])("a run with %j that would pass the open-file limit is refused before any call", async (flags, most) => {
  const model = await startModel(() => "crane");
  const args = ["eval", "wordle", "-m", "m", "-b", model.baseUrl, "-n", "100", "-r", "4", "-c", "400", ...flags];
  const { status, stderr } = await runShell('ulimit -n 256; "$@"', args);
  expect(stderr).toContain(`allows ${most} model calls at once, and this run would make 400`);
  expect(stderr).toContain('"ulimit -n", or lower -c');
  expect([status, model.requests.length]).toEqual([2, 0]);
});

test("a Python environment with no interpreter is refused with how to get one", async () => {
  const cwd = scratchDir();
  writeFileSync(join(cwd, "env.py"), "def load_environment(): ...");
  const { status, stderr } = await runCli(["eval", "env.py", "-m", "baseline", "--python", "./missing"], { cwd });
  expect(status).toBe(2);
  expect(stderr).toMatch(
    /There is no Python at ".*missing"\. Name an interpreter with --python, or install one with: /,
  );
});
