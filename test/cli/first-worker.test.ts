// The command starts its first worker before it has loaded the pool.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const ONE_ROLLOUT = ["eval", "wordle", "-m", "baseline", "-n", "1"];

/** Runs the command, and notes the id of each worker process as it starts. `inWorker` runs next. */
async function runNotingWorkers(args: string[], inWorker = "") {
  const cwd = scratchDir();
  writeFiles(cwd, {
    "note.cjs": `const fs = require("node:fs");
      if (process.env.ROLLPOOL_WORKER) {
        fs.appendFileSync("workers.txt", process.pid + " ");
        ${inWorker}
      }`,
  });
  const result = await runCli(args, { cwd, env: { NODE_OPTIONS: "--require=./note.cjs" } });
  const notes = join(cwd, "workers.txt");
  return { ...result, pids: existsSync(notes) ? readFileSync(notes, "utf8").trim().split(" ") : [] };
}

test("the pool takes the worker that was started early", async () => {
  const { status, pids } = await runNotingWorkers(ONE_ROLLOUT);
  expect(status).toBe(0);
  expect(pids).toHaveLength(1);
});

test.each(["-w 0", "--isolation thread"])("no process is started with %s", async (flag) => {
  expect(await runNotingWorkers([...ONE_ROLLOUT, ...flag.split(" ")])).toMatchObject({ status: 0, pids: [] });
});

test("a worker that dies as it starts is reported with its last output", async () => {
  const { status, stderr } = await runNotingWorkers(ONE_ROLLOUT, 'fs.writeSync(2, "no luck"); process.exit(3);');
  expect(status).toBe(2);
  expect(stderr).toMatch(/exited with code 3 while loading.*no luck/s);
});

test("a worker that no pool takes does not hold up the command", async () => {
  const { status, stderr } = await runNotingWorkers(["eval", "nowhere", "-m", "baseline"], "for (;;);");
  expect(status).toBe(2);
  expect(stderr).toContain('There is no environment "nowhere"');
});
