import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDir } from "../support/scratch.js";
import { baseline, column, conformance, MIXED, refusal } from "./suite.js";

const namesOf = (rows: readonly { source: string | null; example_id: unknown }[]) =>
  rows.map(({ source, example_id }) => `${source}${example_id}`);

conformance("choosing sources", ({ shared }) => {
  const mix = () => shared({ a: { rows: 2 }, b: { rows: 2, groupSize: 2 }, c: { rows: 3, heldOut: true } }, MIXED);

  test.each([
    [{ heldOut: true }, ["c0", "c1", "c2"]],
    [{ heldOut: true, numExamples: 2 }, ["c0", "c1"]],
    [{ heldOut: false }, ["a0", "a1", "b0", "b1"]],
    [{ sources: ["c", "a"], numExamples: 3 }, ["a0", "a1", "c0"]],
    [{ sources: ["c", "a"], heldOut: false }, ["a0", "a1"]],
  ])("%j selects %j", async (selection, names) => {
    const env = await mix();
    expect(namesOf(await env.getDataset(selection))).toEqual(names);
    const { rollouts } = await env.evaluate({ ...baseline, ...selection });
    expect([...new Set(namesOf(rollouts))]).toEqual(names);
  });

  test("a row keeps its seed, ids choose within the sources, and the run resumes only as itself", async () => {
    const env = await mix();
    const whole = (await env.evaluate(baseline)).rollouts.filter(({ source }) => source === "c");
    const options = { ...baseline, runDir: join(scratchDir(), "run"), resume: true };
    const { rollouts, metadata } = await env.evaluate({ ...options, heldOut: true });
    expect(column(rollouts, "seed")).toEqual(column(whole, "seed"));
    expect(metadata.row_filter).toEqual({ ids: null, wrong_in: null, sources: ["c"] });
    expect((await env.evaluate({ ...options, sources: ["c"] })).metadata.num_resumed).toBe(3);
    await expect(env.evaluate(options)).rejects.toMatchObject(refusal("RUN_MISMATCH", /the choice of rows/));
    expect(namesOf((await env.evaluate({ ...baseline, heldOut: true, ids: [1] })).rollouts)).toEqual(["c1"]);
  });

  test.each([
    [{ sources: ["d"] }, refusal("INVALID_OPTIONS", /"d", which is no source. Known: a, b, c/)],
    [{ sources: ["a"], heldOut: true }, refusal("INVALID_OPTIONS", /None of these are held out: a/)],
    [{ heldOut: true, split: "train" as const }, refusal("DATASET_EMPTY", /no rows in the train split: c/)],
    [{ sources: ["a", "c"], split: "train" as const }, refusal("DATASET_EMPTY", /no rows in the train split: c/)],
  ])("%j is refused", async (selection, error) => {
    await expect((await mix()).evaluate({ ...baseline, ...selection })).rejects.toMatchObject(error);
  });
});
