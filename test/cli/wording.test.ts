import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCluster } from "../cluster/nodes.js";
import { runCli, startCli } from "../support/cli.js";
import { send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { evalEcho } from "./saved.js";

const THROWN = "baseUrl is required in config.yaml, as are maxConcurrent and stallTimeoutMs. Give it in models";
const FAIL = `() => { throw new Error(${JSON.stringify(THROWN)}); }`;

function environmentWith(settings: string) {
  return `import { SingleTurnEnv } from "rollpool";
    const working = { dataset: () => [{ question: "q" }], rubric: { a: () => 1 }, baseline: () => "" };
    export default () => new SingleTurnEnv({ ...working, ${settings} });`;
}

function evalSource(source: string, ...flags: string[]) {
  const cwd = scratchDir();
  writeFileSync(join(cwd, "env.mjs"), source);
  return runCli(["eval", "env.mjs", "-m", "baseline", ...flags], { cwd });
}

const PLACES = {
  "while loading": `export default ${FAIL};`,
  "in its dataset": environmentWith(`dataset: ${FAIL}`),
  "in a hook": environmentWith(`setup: ${FAIL}`),
  "as a RollpoolError": `import { RollpoolError } from "rollpool";
    throw new RollpoolError("INVALID_OPTIONS", ${JSON.stringify(THROWN)});`,
};

test.each(Object.entries(PLACES).flatMap(([place, source]) => ["0", "1"].map((workers) => [place, workers, source])))(
  "what an environment throws %s with -w %s is printed as thrown",
  async (_place, workers, source) => {
    const { stdout, stderr } = await evalSource(source, "-w", workers);
    expect(stdout + stderr).toContain(THROWN);
  },
);

test("what a model server says is printed as it said it", async () => {
  const model = await startModel((_, response) => send(response, 401, { error: { message: THROWN } }));
  expect((await runCli(evalEcho(model, {}, "-w", "0"))).stderr).toContain(THROWN);
});

test("a stalled worker's message names the flag, and keeps its last output as printed, less any key", async () => {
  const stall = `setup: async () => {
    await new Promise((resolve) => process.stdout.write("my stallTimeoutMs is hunter2-secret\\n", resolve));
    for (;;);
  }`;
  const flags = ["-w", "1", "-v", "--stall-timeout", "2", "--max-worker-attempts", "1"];
  const { stdout, stderr } = await evalSource(environmentWith(stall), ...flags, "-a", '{"token":"hunter2-secret"}');
  expect(stderr).toContain("2000 ms (--stall-timeout). Its last output:\nmy stallTimeoutMs is [redacted]");
  expect(stdout).toContain("raise --stall-timeout");
});

test("a command that reads a run gives its advice with flags too", async () => {
  const { cwd } = await runCli(evalEcho("baseline", {}, "-w", "0", "--run-dir", "run"));
  const { stderr } = await runCli(["merge", "run", "-o", "merged"], { cwd });
  expect(stderr).toContain("it was run without --shard.");
});

const COLUMNS_HINT = 'The columns option can rename them, as in "columns": {"question": "Problem"}.';

function argsWithWrongColumns() {
  const dataset = join(scratchDir(), "rows.csv");
  writeFileSync(dataset, "Q,A\na,1\n");
  return { dataset };
}

test("a hint from a host's worker is worded by the client's command", async () => {
  const model = await startModel();
  const host = startCli(["serve", "qa", "-a", JSON.stringify(argsWithWrongColumns()), "--port", "0"]);
  await expect.poll(() => host.output.stdout).toMatch(/^http:.*\n$/);
  const { stderr } = await runCli(["eval", "--connect", host.output.stdout.trim(), "-m", "m", "-b", model.baseUrl]);
  expect(stderr).toContain(COLUMNS_HINT);
});

test("the command says how to start a node, and words a hint from that node's worker", async (context) => {
  const cluster = await startCluster(context);
  const model = await startModel();
  const run = startCli(["eval", "--connect", cluster.url, "--queue", "q", "-m", "m", "-b", model.baseUrl]);
  await expect.poll(() => run.output.stderr).toContain("rollpool node ENV --redis URL --queue q");
  await cluster.node("one", "qa", argsWithWrongColumns());
  expect((await run.done).stderr).toContain(COLUMNS_HINT);
});
