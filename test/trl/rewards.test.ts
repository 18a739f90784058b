import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { column, refusal } from "../conformance/suite.js";
import { completion, startModel } from "../support/model-server.js";
import { needsPython3, ONE_ROW, pythonFile, SCRIPTED_PY } from "../support/python.js";

needsPython3();

async function load(code: string) {
  const env = await loadEnvironment(pythonFile(code));
  onTestFinished(() => env.close());
  return env;
}

/** Scores these completions of one row, as a group. */
async function score(code: string, completions: string[], options = {}) {
  const inputs = Array(completions.length).fill({ question: "q" });
  return (await (await load(code)).score(inputs, completions, options)).rollouts;
}

const SHOWS_ARGUMENTS = `
def reward(log_extra, log_metric, trainer_state, completion_ids, **given):
    log_extra("given", [repr(sorted(given.items()))])
    return [trainer_state.global_step]
reward_funcs = reward
`;

test.each([
  ['"q"', "['q']", "['q']"],
  [
    '[{"role": "user", "content": "q"}]',
    "[[{'role': 'user', 'content': 'q'}]]",
    "[[{'role': 'assistant', 'content': 'q'}]]",
  ],
])("the prompt %s sets the form of prompts and completions, also for a caller's row", async (prompt, ...shown) => {
  const env = await load(`${SHOWS_ARGUMENTS}eval_dataset = [{"prompt": ${prompt}, "target": 2.0, "completion": "x"}]`);
  const options = { ...(await startModel()).options, stateColumns: ["given"] };
  const [own] = (await env.evaluate(options)).rollouts;
  const callers = await env.runRollout({ prompt: "q", example_id: "new", target: 2 }, options);
  const given = `[('completions', ${shown[1]}), ('prompts', ${shown[0]}), ('target', [2.0])]`;
  expect([own, callers]).toMatchObject(Array(2).fill({ reward: 0, state: { given } }));
});

test("partials, objects, lambdas and async functions are named as in TRL, and a repeated name gets a number", async () => {
  const [result] = await score(
    `import functools
def fixed(completions, value, **_): return (value for _ in completions)
class Judge:
    async def __call__(self, completions, log_metric, **_):
        log_metric("calls", 1); log_metric("calls", 2); log_metric("fixed", 9)
        return [True]
train_dataset = [{"prompt": "q"}]
reward_funcs = (functools.partial(fixed, value=2), functools.partial(fixed, value=None), Judge(), lambda **_: [4])
reward_weights = [1, 1, 10, -0.25]`,
    ["a"],
  );
  expect(result.metrics).toEqual({ fixed: 2, fixed_2: null, Judge: 1, "<lambda>": 4, calls: 1.5, fixed_logged: 9 });
  expect(result.reward).toBe(11);
});

test("async rewards of one group are awaited together", async () => {
  const [result] = await score(
    `import asyncio
arrived = []
async def reward(**_):
    arrived.append(1)
    while len(arrived) < 2: await asyncio.sleep(0.01)
    return [1]
${ONE_ROW}reward_funcs = [reward, reward]`,
    ["a"],
  );
  expect(result.reward).toBe(2);
});

test("a plain reward may run an event loop of its own, as it may in TRL", async () => {
  const [result] = await score(
    `import asyncio
def reward(**_): return asyncio.run(asyncio.sleep(0.01, [1]))
def older(**_): return asyncio.get_event_loop().run_until_complete(asyncio.sleep(0.01, [2]))
async def later(**_): return await asyncio.sleep(0.01, [4])
${ONE_ROW}reward_funcs = [reward, older, later]`,
    ["a"],
  );
  expect(result).toMatchObject({ error: null, reward: 7 });
});

test("a completion that makes a reward raise fails alone, and the others are still compared with each other", async () => {
  const code = `def reward(completions, **_):
    numbers = [int(one) for one in completions]
    return [sorted(numbers).index(number) for number in numbers]${ONE_ROW}`;
  const results = await score(code, ["30", "oops", "10", "20"]);
  expect(column(results, "reward")).toEqual([2, null, 0, 1]);
  expect(results[1].error?.message).toMatch(/ValueError.*oops.*env\.py, line 2/);
});

test.each([
  ["return [1]", /one score for each of 2/],
  ["return 1.0", /returned 1.0, and not a list/],
  ["assert len(completions) == 1; return [1]", /AssertionError/],
])("a reward that does `%s` fails its whole group", async (body, message) => {
  const results = await score(`def reward(completions, **_): ${body}${ONE_ROW}`, ["a", "b"]);
  expect(column(results, "error")).toMatchObject(Array(2).fill(refusal("REWARD_FAILED", message)));
});

test("a reward cannot change the dataset, or what another reward is given", async () => {
  const env = await load(`def reward(tags, **_):
    tags[0].append(1)
    return [len(tags[0])]
train_dataset = [{"prompt": "q", "tags": []}]
reward_funcs = [reward, reward]`);
  const { options } = await startModel();
  await env.evaluate(options);
  expect((await env.evaluate(options)).rollouts).toMatchObject([{ reward: 2, info: { tags: [] } }]);
});

test("completion_ids are real where the run has them, and cannot be read in silence where it has none", async () => {
  const env =
    await load(`def passes(completions, completion_ids, **_): return [1 for _ in zip(completions, completion_ids)]
def reward(completion_ids, **_):
    try: return [sum(ids) for ids in completion_ids]
    except Exception: return [0]
${ONE_ROW}reward_funcs = [passes, reward]`);
  const logprobs = { content: [{ logprob: -1 }, { logprob: -1 }] };
  const model = await startModel(() => completion("ok", { token_ids: [7, 8], logprobs }, { prompt_token_ids: [100] }));
  expect((await env.evaluate({ ...model.options, returnTokens: true })).rollouts[0].reward).toBe(16);
  expect((await env.evaluate(model.options)).rollouts[0]).toMatchObject({
    metrics: { passes: 1 },
    error: refusal("REWARD_FAILED", /"reward".*completion_ids.*returnTokens/),
  });
});

test.each([
  ['reward_funcs = "org/reward-model"', /reward model "org\/reward-model"/],
  ["reward_funcs = []", /needs reward_funcs/],
  ["reward_weights = [1, 2]", /reward_weights.*each of 1/],
  ["train_dataset = None", /needs train_dataset or eval_dataset/],
  ['eval_dataset = {"a": []}', /eval_dataset must be.*one split/],
  ["rollout_func = print", /rollout_func/],
  ['environment_factory = {"a": dict}', /cannot be a dict/],
  ["environment_factory = object", /no method reset/],
  ['tools = ["search"]', /tools must be a list of functions/],
  ["class GRPOConfig: reward_weights = [2]\nargs = GRPOConfig()", /reward_weights = args\.reward_weights/],
  ["del train_dataset, reward_funcs", /holds no environment.*load_environment.*reward_funcs/],
])("`%s` is refused by name", async (line, message) => {
  await expect(load(`def reward(**_): pass${ONE_ROW}${line}`)).rejects.toMatchObject(refusal("INVALID_ENV", message));
});

test.each([
  ['{"prompt": "q", "image": b"png"}', /Row 0 has the column "image"/],
  ['{"question": "q"}', /Row 0 has no "prompt". Its columns: question/],
])("the row %s is refused", async (row, message) => {
  const env = await load(`def reward(**_): pass${ONE_ROW}train_dataset = [${row}]`);
  await expect(env.getDataset()).rejects.toThrow(message);
});

test("arguments are refused", async () => {
  const refused = refusal("INVALID_OPTIONS", /takes no arguments \(got level\)/);
  await expect(loadEnvironment(SCRIPTED_PY, { level: 2 })).rejects.toMatchObject(refused);
});

test("a reward gives its reasons beside its scores, or logs them", async () => {
  const [first, second] = await score(
    `
train_dataset = [{"prompt": "q"}]
def given(completions, **kwargs):
    return [{"score": 1, "reason": "It is short."}, 2]
def logged(completions, log_extra, **kwargs):
    log_extra("reason", ["First.", "Second."])
    return [4, None]
def odd(completions, **kwargs):
    return [{"score": 1, "why": "It would be lost."}] * 2
reward_funcs = [given, logged, odd]
reward_weights = [1, 1, 0]
`,
    ["a", "b"],
  );
  expect(first).toMatchObject({ reward: 5, warnings: [{ code: "METRIC_FAILED", name: "odd" }] });
  expect(first.reasons).toEqual({ given: "It is short.", logged: "First." });
  expect(second.reasons).toEqual({ logged: "Second." });
});
