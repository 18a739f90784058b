import { join } from "node:path";
import { expect, test } from "vitest";
import { loadPool } from "../support/backends.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { needsVerifiers } from "../support/verifiers.js";

const SCORING = fixture("verifiers/classic_scoring.py");

const failure = (message: RegExp) => ({ reward: null, error: { message: expect.stringMatching(message) } });

const EXPECTED = {
  "\\boxed{4} crash": failure(/"correct_answer" failed: .*terminated abruptly/),
  "\\boxed{4} 4": { reward: 1 },
  "\\boxed{4} 2+2": { reward: 1 },
  "\\boxed{4} 5": { reward: 0, error: null },
  "only score_rollout": { reward: 7 },
  "scores copies": failure(/"broken" failed: ValueError/),
  "socket times out": failure(/TimeoutError \(classic_scoring.py, line \d+\)/),
  "scores a turn": failure(/ValueError: broken/),
  "runs out of time": { reward: 1, stop_condition: "timeout_reached" },
  "never answered": failure(/timeout_seconds passed before the policy's first reply/),
  "changes answer": { reward: 6, answer: "4", before_scoring: { changed: ["answer"] } },
  bare: { reward: 1, completion: [{ role: "assistant", content: "bare" }] },
  corridor: { reward: 0.75, trajectory: [{ reward: 0.25 }, { reward: 0.5 }, { reward: 0.75 }] },
};

/** Each of these rubrics needs something that a run does not save. */
const NEED_REPLAY = {
  "changes answer": "reads answer",
  "asks aside": "state.trajectory",
  "reads extras": "state.trajectory",
  "reads reward": "state.reward",
  "reads ending": "state.final_env_response",
};

test("what verifiers would score 0 is a failure, and rescoring gives the run's reward or is refused", async (context) => {
  const python = join(needsVerifiers(context), "bin/python");
  const { options, requests } = await startModel(({ last }) =>
    last === "never answered" ? new Promise(() => {}) : last,
  );
  const env = await loadPool(SCORING, {}, { python, numWorkers: 1 });
  const { rollouts } = await env.evaluate(options);
  expect(Object.fromEntries(rollouts.map((one) => [one.prompt[0]?.content, one]))).toMatchObject(EXPECTED);
  expect(requests.find(({ last }) => last === "aside")?.body).toMatchObject({ top_k: 2 });

  const rows = await env.getDataset();
  const playToRescore = async (question: string) => {
    const dir = join(scratchDir(), "run");
    const inputs = rows.filter(({ info }) => info.question === question);
    const { metadata } = await env.generate(inputs, { ...options, runDir: dir });
    const rescore = (replay: boolean) =>
      env.rescoreToDisk({ dir, metadata, replay }, {}, async () => join(scratchDir(), "rescored"));
    return { reward: metadata.avg_reward, rescore };
  };
  const corridor = await playToRescore("corridor");
  expect(await corridor.rescore(false)).toMatchObject({ avg_reward: 0.75 });
  expect(await corridor.rescore(true)).toMatchObject({ avg_reward: 0.75 });
  for (const [question, missing] of Object.entries(NEED_REPLAY)) {
    const { reward, rescore } = await playToRescore(question);
    expect(reward, question).toBeGreaterThan(0);
    await expect(rescore(false), question).rejects.toThrow(missing);
    expect(await rescore(true), question).toMatchObject({ avg_reward: reward });
  }
});

test("an environment whose rewards do not come from its rubric, as in verifiers' v1 API, is refused", async (context) => {
  const python = join(needsVerifiers(context, "0.1.14"), "bin/python");
  await expect(loadPool(SCORING, { own_groups: true }, { python, numWorkers: 1 })).rejects.toMatchObject({
    code: "INVALID_ENV",
    message: expect.stringContaining("OwnGroups plays and scores groups in its own _run_group_states"),
  });
});
