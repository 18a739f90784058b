import type { RolloutResult } from "rollpool";
import { expect, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { send, startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { column, conformance, never, texts } from "./suite.js";

const FLAKY_REWARD = fixture("conformance/flaky-reward.mjs");
/** Each call has 15 tokens, and so costs 15 millionths of a dollar. */
const price = { input: 1, output: 1 };

/** The policy's replies end in the rollout's index. Until `repair`, rollout 1 cannot be scored and 2 cannot be played. */
async function startModels() {
  const faults = { judge: "fails", policy: true };
  let answered = 0;
  const policy = await startModel(({ body }, response) => {
    if (faults.policy && body.seed === 2 && body.messages.length > 1) return send(response, 400, { error: "No." });
    return `reply ${++answered} of ${body.seed}`;
  });
  const judge = await startModel(({ last }) => {
    const index = Number(last.at(-1));
    if (faults.judge === "hangs" && index === 1) return never();
    answered++;
    return faults.judge === "fails" && index === 1 ? "unsure" : String(index);
  });
  const user = await startModel(() => `remark ${++answered}`);
  const choice = ({ options }: typeof judge) => ({ ...options, price });
  const options = {
    ...choice(policy),
    models: { judge: choice(judge), user: choice(user) },
    samplingArgs: { seed: 0 },
    rolloutsPerExample: 4,
    runDir: scratchDir(),
    resume: true,
  };
  const repair = () => {
    Object.assign(faults, { judge: "works", policy: false });
    for (const { requests } of [policy, judge, user]) requests.length = 0;
  };
  const played = () => [...new Set(policy.requests.map(({ body }) => body.seed))].sort();
  return { options, faults, repair, played, judge, user, answered: () => answered };
}

const withoutAdvantages = (result: RolloutResult) => ({
  ...result,
  advantage: null,
  trajectory: result.trajectory.map((step) => ({ ...step, advantage: null })),
});

conformance("resuming a group with failed rollouts", ({ shared }) => {
  test.each([
    // What the environment is like, and the rollouts that the policy must then play.
    [{ source: "turns", reads: "state" }, [2]],
    [{ source: "turns", remark: "random" }, [2]],
    [{ source: "turns", remark: "simulated" }, [2]],
    [{ source: "turns", remark: "random", reads: "state" }, [1, 2]],
    [{ source: "turns", remark: "simulated", reads: "state" }, [2]],
    [{ source: "agent", reads: "state" }, [2]],
    [{ source: "agent", remark: "random" }, [2]],
    [{ source: "together", peers: "state" }, [2]],
    [{ source: "together", remark: "random" }, [2]],
    [{ source: "together", remark: "random", peers: "state" }, [0, 1, 2, 3]],
  ])("keeps the good ones and counts each call once: %j", async (row, mustPlay) => {
    const env = await shared({}, FLAKY_REWARD);
    const { options, repair, played, answered } = await startModels();
    const inputs = [{ question: "q", ...row }];
    const first = await env.generate(inputs, options);
    expect(first.rollouts.map(({ error }) => error?.code)).toEqual([
      undefined,
      "REWARD_FAILED",
      "MODEL_ERROR",
      undefined,
    ]);
    repair();

    const { rollouts, metadata } = await env.generate(inputs, options);
    expect(played()).toEqual(mustPlay);
    for (const kept of [0, 3])
      expect(withoutAdvantages(rollouts[kept])).toEqual(withoutAdvantages(first.rollouts[kept]));
    const weight = "reads" in row ? 2 : 1;
    expect(column(rollouts, "reward")).toEqual([0, 1, 2, 3].map((index) => index * weight));
    expect(column(rollouts, "advantage")).toEqual([-1.5, -0.5, 0.5, 1.5].map((advantage) => advantage * weight));
    if (mustPlay.includes(1)) expect(column(rollouts[1].warnings, "code")).toEqual(["PLAYED_AGAIN"]);
    else expect(rollouts[1].completion).toEqual(first.rollouts[1].completion);
    if (row.source === "together") expect(rollouts[1].metrics.peers).toBe("peers" in row ? 8 : 4);

    expect(metadata).toMatchObject({ num_resumed: 2, num_errors: 0, cost_usd: expect.closeTo(answered() * 15e-6, 9) });
    const usages = [metadata.usage.policy, ...Object.values(metadata.usage.models)];
    expect(usages.reduce((sum, usage) => sum + (usage?.total_tokens ?? 0), 0)).toBe(answered() * 15);
    expect(await auditRun(options.runDir, { noErrors: true })).toEqual({ rollouts: 4, problems: [] });
  });

  test("scores a dataset's rollout again as often as that fails, and asks the judge of no other", async () => {
    const env = await shared({}, FLAKY_REWARD);
    const { options, faults, repair, played, judge } = await startModels();
    faults.policy = false;
    const first = await env.evaluate(options);
    await env.evaluate(options);
    repair();
    const progress: number[][] = [];
    const onProgress = ({ done, resumed, errors }) => progress.push([done, resumed, errors]);
    const { rollouts, metadata } = await env.evaluate({ ...options, onProgress });
    expect(played()).toEqual([]);
    expect(judge.requests).toHaveLength(1);
    expect(texts(rollouts)).toEqual(texts(first.rollouts));
    expect(progress.at(-1)).toEqual([4, 3, 0]);
    expect(metadata.usage.policy).toEqual(first.metadata.usage.policy);
    expect(metadata.discarded).toMatchObject({ calls: 2, usage: { policy: null } });
  });

  test("does not play a rollout again whose scoring timed out", LONGER_ON_RETRY, async () => {
    const env = await shared({}, FLAKY_REWARD);
    const { options, faults, repair, played } = await startModels();
    Object.assign(faults, { judge: "hangs", policy: false });
    const first = await env.evaluate({ ...options, timeoutMs: scaled(500) });
    expect(column(first.rollouts, "stop_condition")).toEqual(["completed", "timeout", "completed", "completed"]);
    repair();
    expect((await env.evaluate(options)).metadata.num_errors).toBe(0);
    expect(played()).toEqual([]);
  });

  test("scores only the given completion that failed", async () => {
    const env = await shared({}, FLAKY_REWARD);
    const { options, repair, judge } = await startModels();
    const score = () => env.score(Array(3).fill({ question: "q", source: "turns" }), ["0", "1", "2"], options);
    expect(column((await score()).rollouts, "reward")).toEqual([0, null, 2]);
    repair();
    expect(column((await score()).rollouts, "reward")).toEqual([0, 1, 2]);
    expect(judge.requests).toHaveLength(1);
  });
});
