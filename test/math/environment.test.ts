import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";

function fileOf(rows: object[]) {
  const folder = mkdtempSync(join(tmpdir(), "rollpool-math-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "rows.jsonl"), rows.map((row) => JSON.stringify(row)).join("\n"));
  return join(folder, "rows.jsonl");
}

async function score(reply: string, answer?: unknown) {
  const env = await loadEnvironment("math", { dataset: "unused.jsonl" });
  onTestFinished(() => env.close());
  return (await env.score([{ question: "?", answer }], [reply])).rollouts[0];
}

test.for([
  ["So \\boxed{0.5}.", 1],
  ["\\boxed{3}, no: \\boxed{\\frac{1}{2}}", 1],
  ["The final answer is $\\frac{2}{4}$. I hope it is correct.", 1],
  ["Working.\n**Answer:** 1/2", 1],
  ["The answer is:\n\\[\n\\frac12\n\\]", 1],
  ["Since $2x=1$, we get $x=0.5$.", 1],
  ["Halve it:\n$$\\frac12$$", 1],
  ["0.5", 1],
  ["Half of 1 is what is left.\n#### 1/2\n", 1],
  ["#### 0.5\nThat heading was a guess.", 0],
  ["We get $0.5$.\n#### 3", 0],
  ["**0.5**", 1],
  ["Working.\n\n**Final Answer**\n\n0.5", 1],
  ["Working.\nAnswer: `0.5`", 1],
  ["Working.\n<answer>1/2</answer>", 1],
  ["Answer:\n\\[\n\\frac12\n\\]\nI hope that helps.", 1],
  ["It is $\\boxed{\\frac12}$ or $\\boxed{0.5}$.", 1],
  ["First $\\boxed{3}$, and then half of one: $\\boxed{0.5}$.", 1],
  ["\\boxed{\\boxed{0.5}}", 1],
  ["It is $\\boxed{3}$ or $\\boxed{0.5}$.", 0],
  ["\\[\\boxed{3}\\]\nor\n\\[\\boxed{0.5}\\]", 0],
  ["\\boxed{1} \\boxed{3} \\boxed{0.5}", 0],
  ["Answer:\n$$0.5$$\nor\n$$3$$", 0],
  ["The answer is 0.5. Actually, it is 3.", 0],
  ["\\boxed{0.5}, no: \\boxed{3}", 0],
  ["\\boxed{0.5}, no: \\boxed{3", 0],
  ["The answer is 0.5. \\boxed{}", 0],
  ["<think>\\boxed{0.5}</think>I give up.", 0],
  ["<think>The answer is 0.5", 0],
  ["The answer is 3 or 0.5", 0],
  ["The answer is 0.5 or 3", 0],
  ["The answer is 0.5. No, the answer is 3.", 0],
  ["The answer is not $0.5$.", 0],
  ["It is $3$ or $0.5$.", 0],
  ["It is $3$, $0.5$.", 0],
  ["It cannot be $0.5$.", 0],
  ["We try $0.5$ and then", 0],
  ["", 0],
] as const)("the reply %j to a half earns %i", async ([reply, reward]) => {
  expect(await score(reply, "\\frac12")).toMatchObject({ reward, error: null });
});

test.for(["$", "\\[", "\\(", "\\boxed{", "answer is ", "$1$ "])("megabytes of %j earn 0", async (piece) => {
  expect(await score(piece.repeat(500_000), "7")).toMatchObject({ reward: 0, error: null });
});

test.for([
  "The roots are $\\boxed{2}$ and $\\boxed{3}$.",
  "\\(x_1 = \\boxed{3}\\), \\(x_2 = \\boxed{2}\\)",
  "\\[\\boxed{2} \\quad \\text{and} \\quad \\boxed{3}\\]",
])("the boxes of %j are one answer with two values", async (reply) => {
  expect([(await score(reply, "2, 3")).reward, (await score(reply, "3")).reward]).toEqual([1, 0]);
});

test("the stars of a power are not taken for bold", async () => {
  expect(await score("Working.\nThe answer is 2**3", "23")).toMatchObject({ reward: 0 });
});

test("a row's answer may be a solution with a box", async () => {
  expect(await score("\\boxed{4}", "Add 2 and 2 to get $\\boxed{4}$.")).toMatchObject({ reward: 1 });
});

test("a row with no answer is an error, never a zero", async () => {
  expect(await score("\\boxed{4}")).toMatchObject({ reward: null, error: { code: "REWARD_FAILED" } });
});

test.for([
  ["\\boxed{k = 12} and \\boxed{n = 3}", "k=12, n=3", 1],
  ["So $\\boxed{n = 3}$, $\\boxed{k = 12}$.", "k=12, n=3", 1],
  ["$k = \\boxed{12}$ and $n = \\boxed{3}$", "k=12, n=3", 1],
  ["$k = \\boxed{3}$ and $n = \\boxed{12}$", "k=12, n=3", 0],
  ["\\boxed{k = 3} and \\boxed{n = 12}", "k=12, n=3", 0],
  ["\\boxed{k = 12} or \\boxed{n = 3}", "k=12, n=3", 0],
  ["\\boxed{k = 12}", "k=12, n=3", 0],
  ["\\boxed{x = 2} or \\boxed{x = 3}", "2, 3", 1],
  ["\\boxed{1} and \\boxed{200}", "1200", 0],
  ["\\boxed{１８}", "18", 1],
  ["\\boxed{0.5}", ["3", "\\frac12"], 1],
  ["\\boxed{10^{-7}}", 1e-7, 1],
  ["\\boxed{2 \\times 10^{-7}}", "2e-07", 1],
  ["\\boxed{2e-7}", 2e-7, 1],
  ["\\boxed{2e - 5}", "2e-5", 1],
] as const)("the reply %j to %j earns %i", async ([reply, answer, reward]) => {
  expect(await score(reply, answer)).toMatchObject({ reward, error: null });
});

test("the reason has what was read and expected, and a reply with no answer is counted", async () => {
  expect(await score("So \\boxed{3}.", "4")).toMatchObject({
    reasons: { correct: 'Read "3"; expected "4".' },
    metrics: { answered: 1 },
  });
  expect(await score("Let me see.\nFirst we", "4")).toMatchObject({
    reasons: { correct: 'Found no answer; expected "4".' },
    metrics: { answered: 0 },
  });
});

test.for([
  ["in process", ["-w", "0"]],
  ["on a thread", ["-w", "1", "--isolation", "thread"]],
  ["on a process", ["-w", "1"]],
] as const)("rollpool eval math scores mapped columns %s", async ([, flags]) => {
  const dataset = fileOf([
    { problem: "\\boxed{\\sqrt8}", result: "2\\sqrt2" },
    { problem: "\\boxed{9^{9^{9^9}}}", result: 9 },
  ]);
  const { baseUrl } = await startModel(({ last }) => last);
  const args = JSON.stringify({ dataset, columns: { question: "problem", answer: "result" } });
  const { status, stdout, stderr } = await runCli([
    "eval",
    "math",
    "-a",
    args,
    "-b",
    baseUrl,
    "-m",
    "m",
    "--json",
    ...flags,
  ]);
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ avg_reward: 0.5, num_errors: 0, avg_metrics: { has_box: 1 } });
});
