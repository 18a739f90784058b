import { type Context, loadEnvironment, parsers, SingleTurnEnv, scorers } from "rollpool";
import { expect, test } from "vitest";

async function scored(rubric: object, reply: string, answer: unknown) {
  const env = await loadEnvironment(new SingleTurnEnv({ rubric: { ...rubric } }));
  try {
    return (await env.score([{ question: "q", answer }], [reply])).rollouts[0];
  } finally {
    await env.close();
  }
}

test.each([
  [scorers.exact(), "<think>Hm.</think> Quito", ["Lima", "Cusco"], 'Read "Quito"; expected "Lima" or "Cusco".'],
  [scorers.exact({ parser: parsers.boxed() }), "Lima", "Lima", 'Found no answer; expected "Lima".'],
  [scorers.contains(), "It is Lima.", "Lima", 'Read "It is Lima."; expected it to contain "Lima".'],
  [scorers.regex(), "Lima", "^L", 'Read "Lima"; expected it to match "^L".'],
  [scorers.regex({ pattern: /city: (\w+)/ }), "A city: Quito", "Lima", 'Read "Quito"; expected "Lima".'],
  [
    scorers.regex({ pattern: /city: (\w+)/ }),
    "Lima",
    "Lima",
    String.raw`Found no match of /city: (\w+)/; expected "Lima".`,
  ],
  [scorers.numeric(), "3 boxes cost $1,200.00", 18, 'Read "1200"; expected "18".'],
  [scorers.numeric({ tolerance: 0.5 }), "Who knows?", 18, 'Found no number; expected "18", within 0.5.'],
  [scorers.choice(), "So the answer is (C).", "B", 'Read "C"; expected "B".'],
  [scorers.choice(), "The answer is A or B", "B", 'Found no single chosen option; expected "B".'],
  [scorers.f1(), "red fox", "grey fox", 'Read "red fox"; expected the words of "grey fox".'],
])("a scorer says what it read and what it expected (%#)", async (correct, reply, answer, reason) => {
  const result = await scored({ correct }, reply, answer);
  expect(result.reasons).toEqual({ correct: reason });
  expect(correct({ text: reply, answer })).toBe(result.reward);
});

test("the reason survives wrapping, stays with its own entry, and gives way to the entry's own", async () => {
  const exact = scorers.exact();
  const rubric = {
    wrapped: (context: Context) => exact(context) * 2,
    bare: () => 1,
    copied: async (context: Context) => exact({ ...context, answer: await "b" }),
    both: (context: Context) => Math.max(exact(context), scorers.numeric()({ ...context, answer: 1 })),
    own: (context: Context) => ({ score: exact(context), reason: "Mine." }),
    together: { scoreGroup: (contexts: Context[]) => contexts.map(exact) },
  };
  expect((await scored(rubric, "a", "a")).reasons).toEqual({
    wrapped: 'Read "a"; expected "a".',
    copied: 'Read "a"; expected "b".',
    both: 'Read "a"; expected "a".\nFound no number; expected "1".',
    own: "Mine.",
    together: 'Read "a"; expected "a".',
  });
});

test("a long reply and a long list of answers make a short reason, with no character cut in two", async () => {
  const { reasons } = await scored({ correct: scorers.exact() }, `a${"😀".repeat(5000)}z`, [..."1234567"]);
  expect(reasons.correct).toMatch(
    /^Read "a(?:😀){49} … (?:😀){49}z"; expected "1" or "2" or "3" or "4" or "5" or 2 more\.$/u,
  );
});
