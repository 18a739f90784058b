import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { image } from "rollpool";
import { expect, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { savedRollouts } from "../store/support.js";
import { copiesIn, dataUrl, imagePart, png } from "../support/images.js";
import { startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { column, conformance, refusal } from "./suite.js";

const IMAGES = fixture("conformance/images.mjs");
const cat = png("cat");
const prompt = [{ role: "user", content: [imagePart(cat), { type: "text", text: "What is this?" }] }];

conformance("images", ({ load, shared }) => {
  test("a row's file reaches the model, is stored once, and is whole in every result, also after a resume", async () => {
    const [folder, runDir] = [scratchDir(), scratchDir()];
    writeFileSync(join(folder, "cat.png"), cat);
    writeFileSync(join(folder, "notes.png"), "These are notes.");
    writeFileSync(join(folder, "broken"), "");
    const model = await startModel(() => (model.requests.length % 2 ? "fragile" : "A cat."));
    // Eight copies of the image would fit in neither limit.
    const limits = { maxFrameBytes: 100_000, maxGroupBytes: 100_000 };
    const env = await load(IMAGES, { folder, files: ["cat.png", "lost.png", "notes.png"] }, { limits });
    const options = { ...model.options, rolloutsPerExample: 8, runDir };

    const first = await env.evaluate(options);
    expect(first.metadata.errors).toEqual({ REWARD_FAILED: 4, INVALID_INPUT: 16 });
    expect(first.rollouts[8].error).toEqual(refusal("INVALID_INPUT", /^The image file "lost.png" does not exist/));
    expect(first.rollouts[16].error).toEqual(refusal("INVALID_INPUT", /^The image file "notes.png" is not a PNG/));

    rmSync(join(folder, "broken"));
    const { rollouts } = await env.evaluate({ ...options, resume: true });
    expect(model.requests.map(({ body }) => body.messages)).toEqual(Array(8).fill(prompt));
    expect(column(rollouts.slice(0, 8), "prompt")).toEqual(Array(8).fill(prompt));
    expect(column(rollouts.slice(0, 8), "reward")).toEqual(Array(8).fill(dataUrl(cat).length));
    expect(await savedRollouts(runDir)).toEqual(rollouts);
    expect(copiesIn(readFileSync(join(runDir, "results.jsonl"), "utf8"), cat)).toBe(1);
    expect((await auditRun(runDir)).problems).toEqual([]);
  });

  test("the images of inputs are read by the caller, and come back whole when their groups are interleaved", async () => {
    const [env, model, runDir] = [await shared(), await startModel(() => "ok"), scratchDir()];
    const dog = png("dog");
    const inputs = [cat, dog, cat, dog].map((bytes) => ({ question: "What is this?", image: image(bytes) }));
    const { rollouts } = await env.generate(inputs, { ...model.options, runDir });
    expect(rollouts.map(({ prompt }) => prompt[0].content?.[0])).toEqual([cat, dog, cat, dog].map(imagePart));
    expect(await savedRollouts(runDir)).toEqual(rollouts);
    expect(copiesIn(readFileSync(join(runDir, "results.jsonl"), "utf8"), dog)).toBe(1);
  });
});
