import { AgentEnv, loadEnvironment } from "rollpool";
import { expect, test } from "vitest";
import { renderSummary } from "../../dist/src/cli/print/summary.js";
import { startModel } from "../support/model-server.js";

test("an agent that returns without calling the policy is scored, with a warning in the summary", async () => {
  await using env = await loadEnvironment(
    new AgentEnv({
      dataset: [{ question: "calls" }, { question: "does not call" }],
      async run({ client, prompt }) {
        if (prompt[0].content === "calls") await client.chat.completions.create({ messages: prompt });
        return "42";
      },
      rubric: { correct: ({ text }) => text === "42" },
    }),
  );
  const { rollouts, metadata } = await env.evaluate((await startModel()).options);
  expect(rollouts).toMatchObject([
    { reward: 1, warnings: [] },
    { reward: 1, warnings: [{ code: "POLICY_NOT_CALLED" }] },
  ]);
  expect(renderSummary(metadata)).toMatch(/POLICY_NOT_CALLED \(run\) in 1 rollout\n.*without a reply from the policy/);
});
