import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test, vi } from "vitest";
import { COUNTER, openSocket, rpc } from "../serve/sockets.js";
import { startHost } from "../support/backends.js";
import { toolCall } from "../support/model-server.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { evaluate, inTurn } from "./evaluate.js";

test("a host's catch is played with tools, or with JSON actions", async () => {
  const args = { url: (await startHost("catch", {}, { maxSessions: 1 })).url, reset: { ball_column: 3 } };
  const { rollouts } = await evaluate(args, () => toolCall("stay"), { rolloutsPerExample: 2 });
  expect(rollouts.map(({ reward, trajectory }) => [reward, trajectory.length])).toEqual(Array(2).fill([1, 9]));
  const { steps } = await evaluate({ ...args, action: "json" }, () => '{"action_id": 0}');
  expect(steps).toEqual([...Array(8).fill(0), -1]);
});

test("a host's Wordle is played with text", async () => {
  const args = { url: (await startHost("wordle")).url, reset: { row: { prompt: "Play.", answer: "apple" } } };
  const { first, answers } = await evaluate(args, inTurn("[paper]", "[apple]"));
  expect(first.prompt).toEqual([{ role: "user", content: expect.stringMatching(/\nPlay\./) }]);
  expect(first.prompt[0].content).not.toMatch(/^(Begin\.|\s)/);
  expect(answers[0]).toContain("Y Y G Y X");
  expect(first.reward).toBe(1);
});

test("a host scores an episode whose model stops calling tools", async () => {
  const { url } = await startHost("echo");
  const { first, steps } = await evaluate({ url }, inTurn(toolCall("echo", { message: "hello" }), "Done."));
  expect(first).toMatchObject({ reward: 0.5, stop_condition: "no_tools_called", metrics: { done: 0 } });
  expect(steps).toEqual([0, 0.5]);
});

test("the steps' metadata is saved, and the model does not see it", async () => {
  const args = { url: (await startHost("wordle")).url, reset: { row: { prompt: "Play.", answer: "apple" } } };
  const { first } = await evaluate(args, inTurn("<thinking>[crane]</thinking>[paper]", "[apple]"), {
    stateColumns: ["step_metadata"],
  });
  expect(first.state.step_metadata).toMatchObject([{}, { episode_reward: 1, metrics: { guesses: 2 } }]);
  expect(first.reasons.step_rewards).toMatch(/^Step 2: \{.*"episode_reward":1/m);
  expect(JSON.stringify(first.completion)).not.toContain("episode_reward");
});

test("an action that a host refuses goes back to the model", async () => {
  const args = { url: (await startHost(COUNTER)).url, action: "json" };
  const { first, answers } = await evaluate(args, inTurn('{"amount": 1, "fault": "refuse"}', '{"amount": 100}'));
  expect([answers[0], first.reward]).toEqual(["Error: not now", 100]);
});

test("a token is read from its variable, and is in no record", async () => {
  const token = "open-sesame-123";
  const { url } = await startHost("echo", {}, { token });
  await expect(loadEnvironment("openenv", { url })).rejects.toMatchObject({ code: "HOST_REFUSED" });
  const args = { url, tokenVar: "TEST_OPENENV_TOKEN" };
  await expect(loadEnvironment("openenv", args)).rejects.toThrow(/unset/);
  vi.stubEnv(args.tokenVar, token);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { rollouts, metadata } = await evaluate(args, () => "Done.");
  expect(metadata.num_errors).toBe(0);
  expect(JSON.stringify([rollouts, metadata])).not.toContain(token);
});

test("bad arguments are refused with the way out", async () => {
  const { url } = await startHost("wordle");
  const refusals = [
    [{}, /address of an OpenEnv server/],
    [{ url: `${url}/elsewhere` }, /base address/],
    [{ url, action: "tools" }, /lists no tools/],
    [{ url, episodes: 1, dataset: "rows.jsonl" }, /not both/],
  ] as const;
  for (const [args, message] of refusals) await expect(loadEnvironment("openenv", args)).rejects.toThrow(message);
});

test("a full host still lists its tools", async () => {
  const { url } = await startHost("echo", {}, { maxSessions: 1 });
  await (await openSocket(`${url}/ws`)).ask("reset");
  expect((await rpc(url, "tools/list")).result.tools).toHaveLength(3);
});

test("a host keeps an action's own metadata, and reports the end on a refused last turn", async () => {
  const dir = scratchDir();
  writeFiles(dir, {
    "notes.mjs": `import { GymEnv } from "rollpool";
      import { z } from "zod";
      export default () => new GymEnv({
        maxTurns: 2, actionSchema: z.object({ metadata: z.string() }), reset: () => ({}), step: (observation) => ({ observation, reward: 1 }),
      });`,
  });
  const { ask } = await openSocket(`${(await startHost(join(dir, "notes.mjs"))).url}/ws`);
  await ask("reset");
  expect((await ask("step", { metadata: "mine" })).observation).toEqual({ metadata: "mine" });
  expect(await ask("step", {})).toMatchObject({ done: true, metadata: { episode_reward: 1 } });
});
