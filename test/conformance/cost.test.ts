import { expect, test } from "vitest";
import { completion, startModel } from "../support/model-server.js";
import { conformance } from "./suite.js";

const usage = {
  prompt_tokens: 1000,
  completion_tokens: 100,
  total_tokens: 1100,
  prompt_tokens_details: { cached_tokens: 600, cache_write_tokens: 100 },
  completion_tokens_details: { reasoning_tokens: 40 },
};
/** A call costs 300 × 2 + 600 × 0.5 + 100 × 3 + 100 × 8 millionths of a dollar, which is $0.002. */
const price = { input: 2, cached_input: 0.5, cache_write: 3, output: 8 };

conformance("cost", ({ shared }) => {
  test("cached and reasoning tokens are kept and priced, and a limit stops the run", async () => {
    const model = await startModel(({ last }) => completion(last, {}, { usage }));
    const env = await shared();
    const { rollouts, metadata } = await env.evaluate({ ...model.options, price, numExamples: 3 });
    expect(rollouts[0].trajectory[0].usage).toMatchObject({ cached_tokens: 600, reasoning_tokens: 40 });
    expect(metadata.usage.policy).toMatchObject({ cached_tokens: 1800, reasoning_tokens: 120 });
    expect(metadata.cost_usd).toBe(0.006);

    const limited = env.evaluate({ ...model.options, price, maxCostUsd: 0.003 });
    await expect(limited).rejects.toMatchObject({ code: "COST_LIMIT_REACHED" });
    expect(model.requests).toHaveLength(5);
  });
});
