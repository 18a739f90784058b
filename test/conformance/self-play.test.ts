import { join } from "node:path";
import { type RolloutResult, toSamples } from "rollpool";
import { describe, expect, test } from "vitest";
import { take } from "../support/feeds.js";
import { type Received, startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { decode, withTokens } from "../support/tokens.js";
import { column, conformance, refusal } from "./suite.js";

const NIM = fixture("conformance/nim.mjs");
const ROW = { prompt: "Take 1 or 2.", example_id: 0 };

/** Of four stones, o takes the last if all take 1. In a group's second rollout, x opens with 2 and wins. */
const move = ({ body }: Received) => (body.seed === 1 && !JSON.stringify(body.messages).includes("took") ? "2" : "1");

async function player() {
  const model = await startModel(withTokens(move));
  return { model, options: { ...model.options, returnTokens: true, samplingArgs: { seed: 0 } } };
}

const OUTCOMES = [
  { x: { reward: -1, advantage: -1 }, o: { reward: 1, advantage: 1 } },
  { x: { reward: 1, advantage: 1 }, o: { reward: -1, advantage: -1 } },
];

const SEQUENCES = {
  loop: [
    "Take 1 or 2.\n\nYou are x.<1>x took 1.\n\no took 1.<1>",
    "Take 1 or 2.\n\nYou are o.\n\nx took 1.<1>o took 1.\n\nx took 1.<1>",
  ],
  agent: ["Take 1 or 2.You are x.<1>o took 1.<1>", "Take 1 or 2.You are o.x took 1.<1>x took 1.<1>"],
};

conformance("self-play", ({ shared, load }) => {
  describe.each(["loop", "agent"] as const)("%s", (kind) => {
    test("each actor has one sample, and the loser's advantage is the winner's opposite", async () => {
      const { options } = await player();
      const group = await (await shared({ kind }, NIM)).runGroup([ROW, ROW], options);
      expect(column(group, "actors")).toMatchObject(OUTCOMES);
      expect(group[0]).toMatchObject({
        reward: 0,
        metrics: { win: 0, "reward/x": -1, "reward/o": 1 },
        reasons: { win: "x: o won\no: o won" },
        warnings: [],
      });
      expect(group[1].trajectory).toMatchObject([
        { actor: "x", reward: 1, advantage: 1 },
        { actor: "o", reward: -1, advantage: -1 },
        { actor: "x", reward: 1, advantage: 1 },
      ]);
      const samples = toSamples(group[0]);
      expect(samples).toMatchObject([
        { actor: "x", steps: [0, 2], reward: -1, advantage: -1, forked_at: null },
        { actor: "o", steps: [1, 3], reward: 1, advantage: 1, forked_at: null },
      ]);
      expect(samples.map(({ token_ids }) => decode(token_ids))).toEqual(SEQUENCES[kind]);
      const signs = toSamples(group, { scaleAdvantages: true }).map(({ advantage }) => advantage?.toFixed(3));
      expect(signs).toEqual(["-0.707", "0.707", "0.707", "-0.707"]);
    });

    test("the server is sent no actor's name as a key", async () => {
      const { model, options } = await player();
      await (await shared({ kind }, NIM)).runRollout(ROW, options);
      expect(model.requests).toHaveLength(4);
      expect(JSON.stringify(column(model.requests, "body"))).not.toContain('"actor"');
    });

    test("a feed keeps a zero-sum group in which the actors' rewards vary, and drops one in which they do not", async () => {
      const { options } = await player();
      const env = await shared({ kind }, NIM);
      const feedOptions = {
        ...options,
        batchSize: 2,
        rolloutsPerExample: 2,
        maxOffPolicySteps: 0,
        dropZeroAdvantage: true,
      };
      for await (const { rollouts } of env.batches(feedOptions)) {
        expect(column(rollouts, "actors")).toMatchObject(OUTCOMES);
        break;
      }
      const flat = env.batches({ ...feedOptions, samplingArgs: { seed: 5 }, maxUnusableGroups: 2 });
      await expect(flat[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: "NO_USABLE_GROUPS" });
    });

    test("a completion is refused, since it cannot be scored for each actor", async () => {
      const { rollouts } = await (await shared({ kind }, NIM)).score([ROW], ["1"]);
      expect(rollouts[0]).toMatchObject({ reward: null, error: refusal("INVALID_INPUT", /several actors/) });
    });
  });

  test("a zero-sum game does not rest as a task that is never solved", async () => {
    const { options } = await player();
    const feedOptions = {
      ...options,
      batchSize: 2,
      rolloutsPerExample: 2,
      maxOffPolicySteps: 0,
      restTasks: { afterGroups: 1 },
    };
    const feed = (await shared({ kind: "loop" }, NIM)).batches(feedOptions);
    await take(feed, 1);
    // The row, how many of how many actors won, the streak, and the pass at which it would come back.
    expect(feed.position?.resting?.tasks).toEqual([[0, 2, 4, 0, 0]]);
  });

  test("a game that the same seat always wins rests", async () => {
    const model = await startModel(() => "1");
    const options = { batchSize: 2, rolloutsPerExample: 2, maxOffPolicySteps: 0, restTasks: { afterGroups: 1 } };
    const feed = (await shared({ kind: "loop" }, NIM)).batches({ ...model.options, ...options });
    await take(feed, 1);
    expect(feed.position?.resting?.tasks).toEqual([[0, 2, 4, 1, 6]]);
  });

  test.each(["loop", "agent"])("a resume scores a failed game of the %s again without the policy", async (kind) => {
    const { model, options } = await player();
    const dir = scratchDir();
    const env = await load(NIM, { kind, failOnce: join(dir, "failed") });
    const runDir = join(dir, "run");
    const first = await env.evaluate({ ...options, rolloutsPerExample: 2, runDir });
    const failed = first.rollouts.filter(({ error }: RolloutResult) => error);
    expect(failed).toMatchObject([{ actors: { x: { reward: null, advantage: null }, o: { reward: null } } }]);
    const resumed = await env.evaluate({ ...options, rolloutsPerExample: 2, runDir, resume: true });
    expect(column(resumed.rollouts, "actors")).toMatchObject(OUTCOMES);
    expect(column(resumed.rollouts[0].trajectory, "advantage")).toEqual([-1, 1, -1, 1]);
    expect(model.requests).toHaveLength(7);
  });
});
