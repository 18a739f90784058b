import { setTimeout as sleep } from "node:timers/promises";
import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";

const hang = () => new Promise(() => {});

test.each([
  ["one rollout", { weight: 0, score: hang }],
  ["the group", { weight: 0, scoreGroup: hang }],
])("a metric of %s that uses up the time limit leaves a group reward its time", LONGER_ON_RETRY, async (_, slow) => {
  // The reward waits on a timer, so it fails every time if it is left only a moment.
  const peers = { scoreGroup: (all) => sleep(20).then(() => all.map(() => 1)) };
  const env = await loadEnvironment(new SingleTurnEnv({ baseline: () => "a", rubric: { slow, peers } }));
  const result = await env.runRollout({ question: "q" }, { model: "baseline", timeoutMs: scaled(300) });
  await env.close();
  expect(result).toMatchObject({ reward: 1, error: null, metrics: { slow: null, peers: 1 } });
});
