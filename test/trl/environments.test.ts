import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment, loadRun } from "rollpool";
import { expect, test } from "vitest";
import { column, refusal } from "../conformance/suite.js";
import { openSocket } from "../serve/sockets.js";
import { startHost } from "../support/backends.js";
import { runCli, startCli } from "../support/cli.js";
import { completion, startModel, toolCall } from "../support/model-server.js";
import { DICE_PY, needsPython3, ONE_ROW, playsDice, pythonFile } from "../support/python.js";
import { fixture, scratchDir } from "../support/scratch.js";

needsPython3();

const TOOLBOX = fixture("trl/toolbox.py");

/** A policy that makes these calls in its first reply, and then stops. */
function startCaller(...calls: [name: string, args: string][]) {
  const tool_calls = calls.map(([name, args], at) => ({
    id: `call_${at}`,
    type: "function",
    function: { name, arguments: args },
  }));
  return startModel(({ body }) => (body.messages.length === 1 ? completion({ content: null, tool_calls }) : "done"));
}

test("tools are described as transformers describes them, and a reward sees their calls in TRL's form", async () => {
  await using env = await loadEnvironment(TOOLBOX);
  const model = await startCaller(["search", '{"query":"a"}'], ["search", '{"query":"b","exact":true}'], ["clear", ""]);
  const [result] = (await env.evaluate({ ...model.options, stateColumns: ["completion"] })).rollouts;
  expect(model.requests[0].body.tools).toEqual(JSON.parse(readFileSync(fixture("trl/toolbox.json"), "utf8")));
  expect(result.prompt).toEqual([{ role: "user", content: [{ type: "text", text: "Begin." }] }]);
  const call = (name: string, args: object) => ({ type: "function", function: { name, arguments: args } });
  const tool_calls = [call("search", { query: "a" }), call("search", { query: "b", exact: true }), call("clear", {})];
  expect(result.state.completion).toEqual([
    { role: "assistant", content: "", tool_calls },
    { role: "tool", name: "search", content: "['a', None]" },
    { role: "tool", name: "search", content: [{ type: "text", text: "b" }] },
    { role: "tool", name: "clear", content: "None" },
    { role: "assistant", content: "done" },
  ]);
});

test.each([
  ["def act(n: int): pass", /"act".*no docstring/],
  ['def act(n):\n    "Acts."', /"act".*n has no type hint/],
  ['def act(n: int):\n    "Acts."', /"act".*does not describe n/],
  ['def act(n: set):\n    "Acts.\\nArgs:\\n  n: N."', /"act".*set.*no JSON schema/],
])("the tool `%s` is refused", async (tool, message) => {
  const file = pythonFile(`${tool}\ntools = [act]\ndef reward(**_): pass${ONE_ROW}`);
  await expect(loadEnvironment(file)).rejects.toMatchObject(refusal("INVALID_ENV", message));
});

test("the model is shown its mistakes and a tool's exceptions as TRL shows them", async () => {
  await using env = await loadEnvironment(DICE_PY);
  const roll: [string, string] = ["roll", '{"sides":1}'];
  const model = await startCaller(["fly", "{}"], ["roll", "{"], ["roll", "{}"], ["shake", ""], roll, roll, roll, roll);
  const result = await env.runRollout({ question: "Go.", in_tool: "raise:spilt" }, model.options);
  const start = Number(/^Go\. You have (\d+)\.$/.exec(String(result.prompt[0].content))?.[1]);
  expect(column(result.completion.slice(1, -1), "content")).toEqual([
    "{'error': 'Tool fly not found.'}",
    "{'error': 'The arguments for roll are not a JSON object.'}",
    expect.stringMatching(/^\{'error': ".*roll\(\) missing 1 required positional argument: 'sides'"\}$/),
    "{'error': 'spilt'}",
    ...[1, 2, 3].map((rolls) => `{'total': ${start + rolls}}`),
    `{'error': "It's over."}`,
  ]);
  expect(result).toMatchObject({ reward: start + 6, metrics: { total: start + 3, Dice: 3 } });
});

test("an instance serves one rollout at a time and is used again, unless its reset failed", async () => {
  await using env = await loadEnvironment(DICE_PY);
  const options = { ...(await startModel()).options, stateColumns: ["games"] };
  const games = async (...inputs: object[]) => {
    const results = await env.runGroup(
      inputs.map((input) => ({ question: "q", ...input })),
      options,
    );
    return results.map(({ state }) => state.games);
  };
  expect(await games({}, {})).toEqual([1, 1]);
  expect(await games({}, {})).toEqual([2, 2]);
  await games({ in_reset: "raise" }, { in_reset: "raise" });
  expect(await games({})).toEqual([1]);
});

const COUNTER = `
class Counter:
    count = 0
    def reset(self, prompt, **_):
        self.count = len(prompt[0]["content"])
        return "!"
    def add(self) -> int:
        "Adds one."
        self.count += 1
        return self.count
    def get_reward(self): return self.count
environment_factory = Counter
train_dataset = [{"prompt": [{"role": "user", "content": "four"}]}]
`;

test("max_tool_calling_iterations ends the tool calls, and completion_ids cover every turn", async () => {
  const reward = "def reward_funcs(completion_ids, log_extra, **_): log_extra('ids', completion_ids); return [None]";
  await using env = await loadEnvironment(pythonFile(`${COUNTER}max_tool_calling_iterations = 2\n${reward}`));
  const model = await startModel(({ body: { messages } }) => {
    const [choice] = toolCall("add").choices;
    const tokens = { token_ids: [messages.length], logprobs: { content: [{ logprob: -1 }] } };
    return completion(choice.message, tokens, { prompt_token_ids: messages.map((_, at) => at) });
  });
  const [result] = (await env.evaluate({ ...model.options, returnTokens: true, stateColumns: ["ids"] })).rollouts;
  expect(result).toMatchObject({ reward: 6, stop_condition: "max_turns_reached", state: { ids: [1, 2, 3, 4, 5] } });
});

test("score steps a given completion through the environment", async () => {
  await using env = await loadEnvironment(DICE_PY);
  const { rollouts } = await env.evaluate((await startModel(playsDice)).options);
  const scored = await env.score(await env.getDataset(), column(rollouts, "completion"));
  expect(column(scored.rollouts, "reward")).toEqual(column(rollouts, "reward"));
});

async function saveRun(file: string, stateColumns: string[] = []) {
  await using env = await loadEnvironment(file);
  const runDir = scratchDir();
  const model = await startModel(
    file === DICE_PY ? playsDice : ({ last }) => (last === "5" ? "done" : toolCall("add")),
  );
  const { rollouts } = await env.evaluate({ ...model.options, runDir, stateColumns });
  return { runDir, rewards: column(rollouts, "reward") };
}

async function rescore(from: string, ...flags: string[]) {
  const dir = join(scratchDir(), "new");
  const { status, stderr } = await runCli(["rescore", from, "--run-dir", dir, "-w", "0", ...flags]);
  if (status === 2) return stderr;
  const outcomes = [];
  for await (const { error, reward } of await loadRun(dir)) outcomes.push(error?.code ?? reward);
  return outcomes;
}

test("rescore replays a game, and is refused if a reward reads an attribute that was not saved", async () => {
  const { runDir, rewards } = await saveRun(DICE_PY, ["rolls"]);
  expect(await rescore(runDir)).toMatch(/"total" reads state\.total.*--replay/s);
  expect(await rescore(runDir, "--replay")).toEqual(rewards);
});

test("rescore reads saved attributes, and never a default of the class", async () => {
  const file = pythonFile(COUNTER);
  expect(await rescore((await saveRun(file, ["count"])).runDir)).toEqual([5]);
  expect(await rescore((await saveRun(file)).runDir)).toMatch(/"Counter" reads state\.count/);
});

test("a replay gives reset the run's own prompt, and fails if the opening has changed", async () => {
  const file = pythonFile(COUNTER);
  const { runDir } = await saveRun(file);
  writeFileSync(file, COUNTER.replace("four", "another prompt"));
  expect(await rescore(runDir, "--replay")).toEqual([5]);
  writeFileSync(file, COUNTER.replace('"!"', '"?"'));
  expect(await rescore(runDir, "--replay")).toEqual(["REPLAY_DIVERGED"]);
});

test("rescore finds a row's Python values, and gives no score once they are lost", async () => {
  const code = `def reward_funcs(pair, **_): return [one == (1, 2) for one in pair]
train_dataset = [{"prompt": "5", "pair": (1, 2)}]`;
  const file = pythonFile(code);
  const { runDir } = await saveRun(file);
  expect(await rescore(runDir)).toEqual([1]);
  writeFileSync(file, code.replace('"pair": (1, 2)', '"pair": (3, 4)'));
  expect(await rescore(runDir)).toEqual(["REWARD_FAILED"]);
});

test("an OpenEnv client plays a game on a host", async () => {
  const { ask } = await openSocket(`${(await startHost(DICE_PY, {}, { numWorkers: 1 })).url}/ws`);
  const start = Number(/You have (\d+)/.exec(JSON.stringify(await ask("reset", { seed: 3 })))?.[1]);
  const rolled = await ask("step", { type: "call_tool", tool_name: "roll", arguments: { sides: 1 } });
  expect(JSON.stringify(rolled.observation)).toContain(`{'total': ${start + 1}}`);
  expect(await ask("step", { message: "done" })).toMatchObject({ done: true, reward: start + 2 });
});

test("a person plays a game", async () => {
  const { child, done } = startCli(["play", DICE_PY]);
  child.stdin.end("/roll sides=1\ndone\n");
  expect((await done).stdout).toMatch(/You have \d+.*\{'total': \d+\}.*Reward: .*no_tools_called/s);
});

test("a game whose rows differ only by their seeds passes check", async () => {
  const { status, stdout } = await runCli(["check", DICE_PY]);
  expect(stdout).toMatch(/ok +duplicates .*seeds give them different openings/);
  expect(status).toBe(0);
});
