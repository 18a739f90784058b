import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gate } from "../conformance/suite.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { needsShared } from "../support/needs.js";
import { startCluster } from "./nodes.js";

const linesOf = (path: string) =>
  readFileSync(path, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test.for([
  ["a node is killed", "called by the nodes"],
  ["Redis is restarted", "called by the nodes"],
  ["Redis is restarted", "relayed"],
])(
  "GSM8K on two nodes gives 742, row by row, when %s halfway and the model is %s",
  { timeout: 600_000 },
  async ([fault, way], context) => {
    const dataset = needsShared(context, "data/gsm8k/test.jsonl");
    const solutions = linesOf(needsShared(context, "data/gsm8k/example_model_solutions.jsonl"));
    const byQuestion = new Map(solutions.map((row) => [row.question, row["175b_verification"].solution]));
    const { open, opened } = gate();
    const model = await startModel(async ({ last }) => {
      if (model.requests.length > 660) await opened;
      return byQuestion.get(last);
    });
    const cluster = await startCluster(context);
    const flags = ["--max-groups", "32", ...(way === "relayed" ? [] : ["--allow-model", model.baseUrl])];
    const [first] = await Promise.all(["one", "two"].map((name) => cluster.node(name, "gsm8k", { dataset }, ...flags)));

    const run = runCli([
      "eval",
      "--connect",
      cluster.url,
      "--queue",
      "q",
      "-m",
      "m",
      "-b",
      model.baseUrl,
      "--run-dir",
      "run",
    ]);
    await expect.poll(() => model.requests.length, { timeout: 300_000 }).toBe(660 + 64);
    if (fault === "a node is killed") first.child.kill("SIGKILL");
    else await cluster.restartRedis();
    open();

    const { status, stderr, cwd } = await run;
    expect(status, stderr).toBe(0);
    const results = linesOf(join(cwd, "run/results.jsonl"));
    expect(results.map(({ prompt, reward }) => [prompt.at(-1).content, reward])).toEqual(
      solutions.map((row) => [row.question, Number(row["175b_verification"].is_correct)]),
    );
    expect(results.filter(({ reward }) => reward === 1)).toHaveLength(742);
  },
);
