import { loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";

async function scoredBy(rubric: object) {
  const definition = new SingleTurnEnv({ dataset: [{ question: "q" }], baseline: () => "a", rubric: { ...rubric } });
  const env = await loadEnvironment(definition);
  try {
    return (await env.evaluate({ model: "baseline", rolloutsPerExample: 2 })).rollouts;
  } finally {
    await env.close();
  }
}

test("a reward's reason is kept under its name, and its score counts as a bare one would", async () => {
  const [first, second] = await scoredBy({
    right: () => ({ score: true, reason: "It matches." }),
    bare: () => 2,
    silent: () => ({ score: 4 }),
    skipped: () => ({ score: null, reason: "There is no key." }),
    ranked: { scoreGroup: () => [{ score: 8, reason: "First." }, 0] },
  });
  expect(first.reward).toBe(15);
  expect(first.reasons).toEqual({ right: "It matches.", skipped: "There is no key.", ranked: "First." });
  expect(second.reasons).not.toHaveProperty("ranked");
});

test("a long reason keeps both of its ends", async () => {
  const [{ reasons }] = await scoredBy({ long: () => ({ score: 1, reason: `start${"x".repeat(100_000)}end` }) });
  expect(reasons.long).toMatch(/^startx+\n\[34472 characters left out\]\nx+end$/);
});

test.each([{ score: "1", reason: "text" }, { score: 1, reason: 5 }, { score: 1, why: "text" }, { reason: "text" }])(
  "%o is no score",
  async (returned) => {
    const [result] = await scoredBy({ odd: () => returned });
    expect(result).toMatchObject({ reward: null, error: { code: "REWARD_FAILED" } });
  },
);
