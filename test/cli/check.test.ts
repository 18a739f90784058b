import { expect, test } from "vitest";
import { describeBuiltIns } from "../../dist/src/cli/list/built-ins.js";
import { runCli } from "../support/cli.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { needsProgram } from "../support/needs.js";
import { writeFiles } from "../support/program.js";
import { folderWith } from "./module.js";

async function check(definition: string, top = "", ...flags: string[]) {
  const { status, stdout } = await runCli(["check", "env.mjs", "--json", ...flags], {
    cwd: folderWith(definition, top),
  });
  const { ok, checks } = JSON.parse(stdout);
  expect(status).toBe(ok ? 0 : 1);
  return { checks, failures: checks.filter((one) => one.status === "failed") };
}

const single = (options: string) => `new SingleTurnEnv({ dataset, ${options} })`;
const reward = (score: string) => single(`rubric: { score: ${score} }`);
const UNSAVABLE = single("setup: () => ({ turns: 0, board: { seen: new Set() } })");

test.each([
  ["a module that throws", single(""), 'throw new Error("no luck");', "load", /no luck/],
  ["a module that exits", single(""), "process.exit(3);", "load", /3/],
  ["a row with no prompt", single("dataset: [...dataset, { answer: 1 }]"), "", "rows", /Row 2 .* has no prompt/],
  ["an empty dataset", single("dataset: []"), "", "rows", /no rows/],
  ["a bad evalDataset", single("evalDataset: [{ question: 'q', size: NaN }]"), "", "rows", /size is NaN/],
  ["a repeated id", single("dataset: dataset.map((row) => ({ ...row, example_id: 7 }))"), "", "duplicates", /id 7/],
  ["a repeated row", single("dataset: [...dataset, dataset[0]]"), "", "duplicates", /examples 0 and 2/],
  ["a random dataset", single("dataset: () => [{ question: 'q' + Math.random() }]"), "", "rebuild", /same worker/],
  ["a dataset per process", single("dataset: [{ question: 'q' + process.pid }]"), "", "rebuild", /Two workers/],
  ["a spent iterator", single("dataset: () => rows"), "const rows = dataset.values();", "rebuild", /spent iterator/],
  ["a reward that throws", reward("({ text }) => text[0].length"), "", "replies", /empty reply.*"score".*env\.mjs/],
  ["a reward of NaN", reward("({ text }) => text.length / text.length"), "", "replies", /empty reply.*NaN/],
  ["a baseline that throws", single("baseline() { throw new Error('oops'); }"), "", "baseline", /oops/],
  ["state that is not JSON", UNSAVABLE, "", "state", /state\.board\.seen is a value of type Set/],
  ["a random reward", reward("() => Math.random()"), "", "seed", /the score "score"/],
  ["a counter in the module", reward("() => calls++"), "let calls = 0;", "isolation", /the score "score"/],
  [
    "a variable that simultaneous rollouts share",
    single(
      "setup({ answer }) { now = answer; }, rubric: { own: async ({ answer }) => (await pause(), now === answer) }",
    ),
    "let now; const pause = () => new Promise((done) => setTimeout(done, 30));",
    "isolation",
    /the score "own"/,
  ],
  ["a reward that exits", reward("({ text }) => text ? 1 : process.exit(0)"), "", "survival", /empty reply/],
  ["a close hook that throws", single("close() { throw new Error('stuck'); }"), "", "survival", /stuck/],
  [
    "a fault in a later source of a group",
    `new EnvGroup({ sources: { good: ${single("")}, bad: ${reward("({ text }) => JSON.parse(text) === 1")} } })`,
    "",
    "replies",
    /of "bad"/,
  ],
  [
    "a tool that throws",
    "new ToolEnv({ dataset, tools: { t: { description: 'd', inputSchema: z.object({ s: z.string() }), execute: ({ s }) => JSON.parse(s) } } })",
    "",
    "replies",
    /plausible reply/,
  ],
])("it finds %s, and nothing else", async (_, definition, top, name, message) => {
  const { failures } = await check(definition, top);
  expect(failures).toEqual([
    { name, status: "failed", message: expect.stringMatching(message), fix: expect.any(String) },
  ]);
});

test.each(["() => { for (;;); }", "() => new Promise(() => {})"])(
  "it outlives the reward %s",
  LONGER_ON_RETRY,
  async (score) => {
    const { failures } = await check(reward(score), "", "--timeout", String(scaled(2)));
    expect(failures.map(({ name }) => name)).toEqual(["survival"]);
  },
);

test("-C limits the state that must be savable", async () => {
  expect((await check(UNSAVABLE, "", "-C", "turns")).failures).toEqual([]);
});

test("endless datasets, games and agents are cut short", async () => {
  const { checks, failures } = await check(
    `new EnvGroup({ sources: {
      game: new GymEnv({ *dataset() { for (let n = 0; ; n++) yield { question: "q" + n }; },
        reset: (seed) => seed, step: () => ({ observation: "More.", reward: 0, done: false }) }),
      agent: new AgentEnv({ dataset, async run({ client, model, prompt }) {
        for (;;) await client.chat.completions.create({ model, messages: prompt }); } }),
    } })`,
  );
  expect(failures).toEqual([]);
  expect(checks.find(({ name }) => name === "rows").message).toContain("1002 read");
});

test("a judge gets a stand-in, and the report says what that leaves out", async () => {
  const { checks, failures } = await check(
    single(`models: ["judge"], rubric: { judged: async ({ models: { judge }, prompt }) =>
      JSON.parse((await judge.client.chat.completions.create({ messages: prompt })).choices[0].message.content) }`),
  );
  expect(failures).toEqual([]);
  expect(checks.filter(({ status }) => status === "skipped").map(({ name }) => name)).toContain("replies");
  expect(checks.at(-1)).toMatchObject({
    name: "models",
    message: expect.stringContaining("stand-in answered for judge"),
  });
});

test("a plan is checked as a group of its sources", async () => {
  const cwd = folderWith(single(""));
  writeFiles(cwd, { "plan.toml": '[sources.own]\nenv = "./env.mjs"\n' });
  const { status, stdout } = await runCli(["check", "plan.toml"], { cwd });
  expect(status, stdout).toBe(0);
});

test("the report has a line for each check, and a way out under a failure", async () => {
  const { stdout } = await runCli(["check", "env.mjs"], { cwd: folderWith(UNSAVABLE) });
  expect(stdout).toMatch(/^FAIL {2}state +state\.board\.seen .*\n +Fix: Keep JSON/m);
  expect(stdout).toContain("10 checks: 8 passed, 1 failed, 1 skipped.");
});

test.each([
  [["nowhere"], 'no environment "nowhere"'],
  [["wordle", "-a", '{"games": 0}'], "-a/--env-args"],
])("check %j cannot run", async (args, message) => {
  const { status, stdout, stderr } = await runCli(["check", ...args]);
  expect([status, stdout]).toEqual([2, ""]);
  expect(stderr).toContain(message);
});

// test/catalog runs those whose default dataset is a download, and test/python those that need Python packages.
const DOWNLOADED = ["gsm8k", "bbh", "gpqa", "humaneval", "math500", "mmlu", "mmlu-pro", "simpleqa"];
const ELSEWHERE = [...DOWNLOADED, "reasoning-gym", "textarena"];
const offline = (await describeBuiltIns())
  .filter((one) => !ELSEWHERE.includes(one.name) && !one.arguments.some(({ required }) => required))
  .map(({ name }) => name);

test.for(offline)("the built-in %s passes", async (name, context) => {
  if (name === "shell") needsProgram(context, "bwrap", ["--unshare-all", "--ro-bind", "/", "/", "true"]);
  const { status, stdout, stderr } = await runCli(["check", name]);
  expect(status, stdout + stderr).toBe(0);
});
