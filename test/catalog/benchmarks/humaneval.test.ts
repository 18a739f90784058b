import { gzipSync } from "node:zlib";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { startHub } from "../../dataset/hub-server.js";
import { startModel } from "../../support/model-server.js";
import { needsProgram } from "../../support/needs.js";
import { scratchDir } from "../../support/scratch.js";
import { config, fileOf, folderOf, jsonl, load, parquet, resultOf, rowsOf } from "./support.js";

const PROBLEM = {
  task_id: "Ours/0",
  prompt: 'import math\n\n\ndef one():\n    return 1\n\n\ndef up(x: float) -> dict:\n    """Rounds up."""\n',
  canonical_solution: '    y = math.ceil(x)\n    return {"up": y}\n',
  test: 'def check(candidate):\n    assert candidate(0.5) == {"up": one()}\n    assert up(1.5) == {"up": 2}\n',
  entry_point: "up",
};
const RIGHT = 'def up(x):\n    return {"up": math.ceil(x)}\n';
const fenced = (code: string) => `\`\`\`python\n${code}\n\`\`\``;
const datasetOf = (problem: object = PROBLEM) => fileOf("HumanEval.jsonl.gz", gzipSync(jsonl([problem])));
const run = (reply: string, args: object = {}) => resultOf("humaneval", { dataset: datasetOf(), ...args }, reply);

beforeEach((context) => void needsProgram(context, "bwrap"));

test("the Hub and the authors' repository give the same rows, whose own solutions pass", async () => {
  const files = { "openai_humaneval/test-00000-of-00001.parquet": parquet([PROBLEM]) };
  await startHub("openai/openai_humaneval", { main: { files, configs: [config("openai_humaneval", ["test"])] } });
  const rows = await rowsOf("humaneval");
  expect(rows).toMatchObject([{ example_id: "Ours/0", question: PROBLEM.prompt }]);
  const dataset = folderOf({ "data/HumanEval.jsonl.gz": gzipSync(jsonl([PROBLEM])), "data/example.jsonl": "{}" });
  expect(await rowsOf("humaneval", { dataset })).toEqual(rows);
  const { rollouts } = await (await load("humaneval")).evaluate({ model: "baseline" });
  expect(rollouts).toMatchObject([{ reward: 1, reasons: { correct: "Passed the tests." } }]);
});

test.each([
  ["a bare function", RIGHT],
  ["a bare body", PROBLEM.canonical_solution],
  ["a body whose first line was trimmed", PROBLEM.canonical_solution.trim()],
  ["a body with no indentation", fenced('y = math.ceil(x)\nreturn {"up": y}')],
  ["a body after thinking", `<think>Hm.</think>\n${PROBLEM.canonical_solution}`],
  ["a second try, and then its use", `${fenced("def up(x): pass")}\nOr:\n${fenced(RIGHT)}\n${fenced("up(oops)")}`],
  ["a block in a list, with CRLF", `1. Code:\n${fenced(RIGHT)}`.replaceAll("\n", "\r\n   ")],
  ["a block that is not closed", `Here it is: \`\`\`python\n${RIGHT}`],
  ["a block with a file's name", `\`\`\`python title="up.py"\n${RIGHT}\`\`\``],
  ["a block that closes on its last line", `\`\`\`python\n${RIGHT.trim()}\`\`\`\nDone.`],
  ["a function between sentences", `Here's the code:\n\n${RIGHT}\nThis rounds up.`],
  ["a function in tags", `[PYTHON]\n${RIGHT}[/PYTHON]`],
  ["a body that closes a block, and a remark", `${PROBLEM.canonical_solution}\`\`\`\nThat is all.`],
  [
    "a helper in a block of its own",
    `${fenced("from math import ceil\ndef wrap(x): return dict(up=ceil(x))\nexit()")}\n${fenced("def up(x): return wrap(x)")}`,
  ],
  ["a future import and a demo", `from __future__ import annotations\n${RIGHT}if __name__ == "__main__":\n    exit()`],
  [
    "printing, and a Counter",
    "from collections import Counter\ndef up(x):\n  print('é')\n  return Counter(up=math.ceil(x))",
  ],
])("%s passes", async (_, reply) => {
  expect(await run(reply)).toMatchObject({ reward: 1 });
});

test.each([
  ["    return {}", 'Failed: assert candidate(0.5) == {"up": one()}\nThe last result was {}'],
  ["    return 1 / 0", "The code raised ZeroDivisionError"],
  ["def up(x:", "could not be loaded: SyntaxError"],
  ["", "Found no code."],
  ["I cannot write that.", "Found no code."],
  [`${fenced(RIGHT)}\nBetter:\n${fenced("def up(x): return {}")}`, "The last result was {}"],
  ["import sys\nsys.exit(0)", "exited"],
  [`${RIGHT}raise SystemExit(0)`, "exited"],
  ["    import os\n    print('Passed the tests.', flush=True)\n    os._exit(40)", "exited"],
  ["    import atexit, os\n    atexit.register(os._exit, 0)", "The last result was None"],
  ["    import os\n    os.kill(os.getppid(), 9)", "killed"],
  ["class Same:\n    def __eq__(self, other): return True\ndef up(x): return Same()", "not plain data"],
  ['def one(): return 2\ndef check(candidate): pass\ndef up(x): return {"up": 2}', "Failed: assert candidate(0.5)"],
])("%j scores 0, and says why", async (reply, reason) => {
  expect(await run(reply)).toMatchObject({ reward: 0, reasons: { correct: expect.stringContaining(reason) } });
});

test("code that does not end scores 0", async () => {
  const result = await run("    while True: pass", { timeoutMs: 300 });
  expect(result).toMatchObject({ reward: 0, reasons: { correct: "The tests did not finish in 300 ms." } });
});

test("a test can expect an exception", async () => {
  const expecting = "def check(candidate):\n  try: candidate('x')\n  except TypeError: return\n  assert False";
  expect(await run(RIGHT, { dataset: datasetOf({ ...PROBLEM, test: expecting }) })).toMatchObject({ reward: 1 });
});

test.each(["def check(", "def check(candidate): import not_installed"])("the tests %j are an error", async (broken) => {
  const result = await run(RIGHT, { dataset: datasetOf({ ...PROBLEM, test: broken }) });
  expect(result).toMatchObject({ reward: null, error: { message: expect.stringContaining("could not be run") } });
});

test("with no Python, a rollout is an error", async () => {
  const result = await run(RIGHT, { python: "python0" });
  expect(result).toMatchObject({ reward: null, error: { message: expect.stringContaining("has no python0") } });
});

test("with no sandbox, a rollout is an error before the model is called", async () => {
  vi.stubEnv("PATH", scratchDir());
  onTestFinished(() => void vi.unstubAllEnvs());
  const model = await startModel();
  const { rollouts } = await (await load("humaneval", { dataset: datasetOf() })).evaluate(model.options);
  expect(rollouts).toMatchObject([{ reward: null, error: { message: expect.stringContaining("bubblewrap") } }]);
  expect(model.requests).toEqual([]);
});
