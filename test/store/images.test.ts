// Whatever reads a run gives each rollout its whole prompt, though the run holds each image once.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { image, judge, loadEnvironment, SingleTurnEnv } from "rollpool";
import { expect, test } from "vitest";
import { FinishedRolloutSource } from "../../dist/src/analysis/view/finished-source.js";
import { auditRun } from "../../dist/src/store/audit.js";
import { mergeShards } from "../../dist/src/store/merge.js";
import { column } from "../conformance/suite.js";
import { runCli } from "../support/cli.js";
import { copiesIn, dataUrl, png } from "../support/images.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { savedRollouts } from "./support.js";

const IMAGES = fixture("conformance/images.mjs");
const [cat, dog] = [png("cat"), png("dog", 30_000)];
const copiesInRun = (dir: string) => copiesIn(readFileSync(join(dir, "results.jsonl"), "utf8"), cat);

async function saveRun() {
  const [folder, dir, model] = [scratchDir(), scratchDir(), await startModel(() => "ok")];
  writeFileSync(join(folder, "cat.png"), cat);
  writeFileSync(join(folder, "dog.png"), dog);
  async function evaluate(options: object) {
    await using env = await loadEnvironment(IMAGES, { folder, files: ["cat.png", "dog.png"] });
    return await env.evaluate({ ...model.options, rolloutsPerExample: 3, runDir: dir, ...options });
  }
  const { rollouts } = await evaluate({});
  return { folder, dir, evaluate, prompts: column(rollouts, "prompt") };
}

test("the page's reader, an export and a rescoring see every image", async () => {
  const { dir, prompts } = await saveRun();
  const source = new FinishedRolloutSource(dir, 6, true);
  source.advance(Number.POSITIVE_INFINITY);
  expect([5, 4, 3, 2, 1, 0].map((position) => source.read(position).prompt)).toEqual(prompts.toReversed());

  const [exported, rescored] = [join(scratchDir(), "chat.jsonl"), join(scratchDir(), "new")];
  expect(await runCli(["export", dir, "--format", "chat", "-o", exported])).toMatchObject({ status: 0 });
  expect(copiesIn(readFileSync(exported, "utf8"), cat)).toBe(3);

  expect(await runCli(["rescore", dir, "--run-dir", rescored, "-w", "0"])).toMatchObject({ status: 0 });
  const rewards = [cat, cat, cat, dog, dog, dog].map((bytes) => dataUrl(bytes).length);
  expect(column(await savedRollouts(rescored), "reward")).toEqual(rewards);
  expect(copiesInRun(rescored)).toBe(1);
});

test("a judge's copies of an image are not stored again", async () => {
  const [runDir, model] = [scratchDir(), await startModel(() => "VERDICT: yes")];
  const dataset = [{ question: "What is this?", answer: "A cat", images: [image(cat)] }];
  await using env = await loadEnvironment(
    new SingleTurnEnv({ dataset, models: ["judge"], rubric: { right: judge() } }),
  );
  await env.evaluate({ ...model.options, models: { judge: model.options }, rolloutsPerExample: 3, runDir });
  expect(copiesInRun(runDir)).toBe(1);
  const calls = column(await savedRollouts(runDir), "other_calls");
  expect(calls.map((ofRollout) => copiesIn(JSON.stringify(ofRollout), cat))).toEqual([1, 1, 1]);
});

test("merged shards hold each image once", async () => {
  const { evaluate, prompts } = await saveRun();
  const [one, two, merged] = [scratchDir(), scratchDir(), scratchDir()];
  await evaluate({ runDir: one, shard: { index: 1, count: 2 } });
  await evaluate({ runDir: two, shard: { index: 2, count: 2 } });
  await mergeShards([one, two], merged);
  expect(column(await savedRollouts(merged), "prompt")).toEqual(prompts);
  expect(copiesInRun(merged)).toBe(1);
});

test("a run whose image file was edited is not resumed", async () => {
  const { folder, evaluate } = await saveRun();
  writeFileSync(join(folder, "cat.png"), png("another cat"));
  await expect(evaluate({ resume: true })).rejects.toMatchObject({ code: "RUN_MISMATCH" });
});

test("a lost image is reported, and a resume runs its group again", async () => {
  const { dir, evaluate, prompts } = await saveRun();
  const results = join(dir, "results.jsonl");
  writeFileSync(results, readFileSync(results, "utf8").replace(dataUrl(cat), "removed"));
  rmSync(join(dir, "index.jsonl"));
  await expect(savedRollouts(dir)).rejects.toThrow(/refers to an image that no earlier line holds, on line 2/);
  expect((await auditRun(dir)).problems.join("\n")).toContain("refers to an image");
  await evaluate({ resume: true });
  expect(column(await savedRollouts(dir), "prompt")).toEqual(prompts);
});
