import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, type TestContext, test } from "vitest";
import { startBenchmarks } from "../compare/benchmarks.js";
import { runCli } from "../support/cli.js";
import { needsProgram } from "../support/needs.js";
import { succeed } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const AS_JSON = `import json, sys, xml.etree.ElementTree as tree
plain = lambda node: {"tag": node.tag, **node.attrib, "text": node.text, "children": [plain(one) for one in node]}
print(json.dumps(plain(tree.parse(sys.argv[1]).getroot())))`;

/** Exports, and reads the file back with Python's strict parser. */
async function exported(context: TestContext, dir: string) {
  needsProgram(context, "python3", ["--version"]);
  const output = join(scratchDir(), "junit.xml");
  const { status, stderr } = await runCli(["export", dir, "-o", output]);
  expect(status, stderr).toBe(0);
  return JSON.parse((await succeed(dir, ["python3", "-c", AS_JSON, output])).stdout);
}

test("failures, errors and rollouts with no reward stay apart, and any text stays text", async (context) => {
  const odd = '<a b="c">&amp;]]>\r\n\t\0\x1b\uffff\ud800😀';
  const shown = '<a b="c">&amp;]]>\r\n\t\\u0000\\u001b\\uffff\\ud800😀';
  const correct = ({ text }: { text: string }) => {
    if (text === "throw") throw new Error(odd);
    return text === "none" ? null : { score: Number(text === "right"), reason: `read ${text}` };
  };
  const env = await loadEnvironment(new SingleTurnEnv({ dataset: [{ prompt: "unused" }], rubric: { correct } }));
  const replies = ["right", odd, "throw", "none"];
  const inputs = replies.map((_, at) => ({ prompt: `q${at}`, example_id: at, source: at % 2 ? odd : "plain" }));
  const runDir = scratchDir();
  await env.score(inputs, replies, { runDir });
  await env.close();

  const root = await exported(context, runDir);

  expect(root).toMatchObject({ tag: "testsuites", tests: "4", failures: "1", errors: "1" });
  const error = { tag: "error", type: "REWARD_FAILED", message: expect.stringContaining("]]>") };
  const failure = { tag: "failure", message: `correct: read ${shown}`, text: expect.stringContaining("Prompt: q1") };
  expect(root.children).toMatchObject([
    { name: "plain", errors: "1", children: [{ name: "example 0", children: [] }, { children: [error] }] },
    { name: shown, skipped: "1", children: [{ children: [failure] }, { children: [{ tag: "skipped" }] }] },
  ]);
});

test("a folder of runs gives each its suites, and an unfinished run is an error", async (context) => {
  const parent = scratchDir();
  const run = await startBenchmarks();
  await run("a", { s: "10" }, { parent, rolloutsPerExample: 2 });
  const stopped = await run("b", { s: "11" }, { parent });
  for (const name of ["metadata.json", "index.jsonl", "results.jsonl"]) rmSync(join(stopped, name));
  writeFileSync(join(stopped, "journal.jsonl"), "");

  const [first, second] = (await exported(context, parent)).children;

  expect(first).toMatchObject({ name: "run-1: s", tests: "4", failures: "2" });
  expect(first.children.at(-1)).toMatchObject({ classname: "run-1: s", name: "t1: example 1, rollout 1" });
  expect(second).toMatchObject({ errors: "1", children: [{ children: [{ type: "UNFINISHED" }] }] });
});

test("it hides no failure with --min-reward, and overwrites nothing", async () => {
  const dir = await (await startBenchmarks())("a", { s: "10" });
  const output = join(scratchDir(), "kept.xml");
  writeFileSync(output, "kept");
  expect((await runCli(["export", dir, "-o", output, "--min-reward", "1"])).stderr).toContain("hide its failures");
  expect((await runCli(["export", dir, "-o", output])).stderr).toContain("already exists");
  expect(readFileSync(output, "utf8")).toBe("kept");
});
