import { expect, test, vi } from "vitest";
import { parseReply } from "../../dist/src/cli/play/syntax.js";
import { startCli } from "../support/cli.js";
import { folderWith } from "./module.js";

function play(definition: string, input: string, ...flags: string[]) {
  const { child, done } = startCli(["play", "env.mjs", ...flags], { cwd: folderWith(definition) });
  child.stdin.end(input);
  return done;
}

const QUIZ = `new SingleTurnEnv({ dataset, cleanup: () => console.log("cleaned up"), rubric: {
  correct: ({ text, answer }) => text === answer,
  lines: { weight: 0, hidden: true, score: ({ text }) => text.split("\\n").length },
} })`;

test("the answer and the metrics come only after the reply", async () => {
  const { status, stdout } = await play(QUIZ, "\nyak\r\n", "--row", "1");
  expect(status).toBe(0);
  expect(stdout).toBe(
    "user:\n  Second?\n\nassistant:\n  yak\n\nReward: 1.000 (completed)\n  correct  1.000\n  lines    1.000\nAnswer: yak\n",
  );
});

test.each(["a\\\n\\\nb", '"""\na\n\nb\n"""\n'])("%j is one reply of three lines", async (input) => {
  expect((await play(QUIZ, input)).stdout).toMatch(/lines +3\.000/);
});

test("tools are shown and called, and a mistyped call costs no turn", async () => {
  const tools = `new ToolEnv({ dataset, maxTurns: 2, tools: { add: {
    description: "Adds.", inputSchema: z.object({ a: z.number(), b: z.number() }), execute: ({ a, b }) => a + b } } })`;
  const { stdout, stderr } = await play(tools, "/ad a=1\n/add 2 3\n/add a=20 b=22\ndone\n");
  expect(stdout).toMatch(/\/add: Adds\.\n {4}a {2}number {2}required/);
  expect(stdout).toContain("tool:\n  42\n\nassistant:\n  done\n\nReward: none (no_tools_called)");
  expect(stdout.match(/First\?/g)).toHaveLength(1);
  expect(stderr).toMatch(/no tool "ad".*\n.*Type \/add a=\.\.\. b=\.\.\./);
});

test.each([
  ["/say 007", { text: "007" }],
  ["/say x=1", { text: "x=1" }],
  ["/say two\nlines", { text: "two\nlines" }],
  ['/say text="a b" times=2', { text: "a b", times: 2 }],
  ["/say text='a b'", { text: "a b" }],
  ['/say {"text":\n"a"}', { text: "a" }],
  ["/say", {}],
])("%j has the arguments %j", (typed, expected) => {
  const parameters = { properties: { text: { type: "string" }, times: { type: "integer" } }, required: ["text"] };
  const { tool_calls } = parseReply(typed, [{ type: "function", function: { name: "say", parameters } }], 0);
  expect(tool_calls.map((call) => JSON.parse(call.function.arguments))).toEqual([expected]);
});

test("a game in a group follows --seed", async () => {
  const game = `new EnvGroup({ sources: { game: new GymEnv({
    reset: (seed) => "seed " + seed, step: () => ({ observation: "Over.", reward: 2, done: true }) }) } })`;
  const [plain, seeded] = await Promise.all([play(game, "go\n"), play(game, "go\n", "--seed", "7")]);
  expect(plain.stdout).toMatch(/Over\.\n\nReward: 2\.000/);
  expect(seeded.stdout.match(/seed \d+/)[0]).not.toBe(plain.stdout.match(/seed \d+/)[0]);
});

test("an agent's simultaneous calls are answered in turn", async () => {
  const agent = `new AgentEnv({ dataset, rubric: { both: ({ text }) => text === "x,y" }, async run({ client, model }) {
    const ask = (content) => client.chat.completions.create({ model, messages: [{ role: "user", content }] });
    return (await Promise.all(["A?", "B?"].map(ask))).map((one) => one.choices[0].message.content).join();
  } })`;
  expect((await play(agent, "x\ny\n")).stdout).toMatch(/A\?.* x\n.*B\?.* y\n.*Reward: 1\.000/s);
});

test("the end of input cleans up, and shows no answer", async () => {
  const { status, stdout, stderr } = await play(QUIZ, "");
  expect([status, stdout]).toEqual([0, "user:\n  First?\n\n"]);
  expect(stderr).toContain("cleaned up");
  expect(stderr).toContain("nothing was scored");
});

test("Ctrl-C cleans up", async () => {
  const { child, output, done } = startCli(["play", "env.mjs"], { cwd: folderWith(QUIZ) });
  await vi.waitFor(() => expect(output.stdout).toContain("First?"), 60_000);
  child.kill("SIGINT");
  expect(await done).toMatchObject({ status: 130, stderr: expect.stringContaining("cleaned up") });
});

test("control sequences stay text, in messages, in errors and in what the environment prints", async () => {
  const loud = `new SingleTurnEnv({ dataset: [{ question: "\\x1b[2J" }], setup: () => console.log("\\x1b[1m"),
    rubric: { broken() { throw new Error("\\x1b[3m"); } } })`;
  const { status, stdout, stderr } = await play(loud, "hi\n");
  expect(status).toBe(1);
  expect(stdout + stderr).not.toContain("\x1b");
  expect(stdout + stderr).toMatch(/\\x1b\[2J.*REWARD_FAILED.*\\x1b\[3m.*\\x1b\[1m/s);
});

test("a row past the end is refused", async () => {
  const { status, stderr } = await play(QUIZ, "", "--row", "2");
  expect([status, stderr]).toEqual([2, "error: --row must be from 0 to 1: the dataset has 2 rows.\n"]);
});
