import { expect, test } from "vitest";
import { startModel } from "../support/model-server.js";
import { baseline, column, conformance, refusal, SCRIPTED } from "./suite.js";

conformance("large groups", ({ load, shared }) => {
  test("50,000 rollouts of a model in one group are refused before any call", async () => {
    const [env, model] = [await shared(), await startModel()];
    const options = { ...model.options, rolloutsPerExample: 50_000 };
    const tooMany = refusal("LIMIT_EXCEEDED", /50000 rollouts.*limits\.maxGroupSize.*rolloutsPerExample/);
    const inputs = Array.from({ length: 2000 }, (_, at) => ({ question: `q${at}` }));
    await expect(env.evaluate(options)).rejects.toMatchObject(tooMany);
    await expect(env.generate(inputs, options)).rejects.toMatchObject(tooMany);
    const feed = env.batches({ ...options, batchSize: 50_000 })[Symbol.asyncIterator]();
    await expect(feed.next()).rejects.toMatchObject(tooMany);
    expect(model.requests).toEqual([]);
  });

  test("a group's results may pass the frame limit, and a group that cannot fit is refused before any call", async () => {
    const rows = [{ question: "short" }, { question: "x".repeat(10_000) }];
    const limits = { maxFrameBytes: 400_000, maxGroupBytes: 3_000_000, maxGroupSize: 400 };
    const env = await load(SCRIPTED, { rows }, { limits });
    const model = await startModel(({ last }) => (last === "talk" ? "y".repeat(100_000) : "ok"));
    const groupsOf = (rolloutsPerExample: number) => ({ ...model.options, rolloutsPerExample });
    const over = (name: string) => refusal("LIMIT_EXCEEDED", new RegExp(`limits\\.${name}`));

    await expect(env.evaluate(groupsOf(300))).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", /Row 1 .*maxGroupBytes/));
    await expect(env.generate(rows, groupsOf(64))).rejects.toMatchObject(over("maxFrameBytes"));
    await expect(env.runGroup(Array(401).fill(rows[0]), model.options)).rejects.toMatchObject(over("maxGroupSize"));
    expect(model.requests).toEqual([]);

    const { rollouts, metadata } = await env.evaluate(groupsOf(64));
    expect(metadata).toMatchObject({ num_rollouts: 128, num_errors: 0 });
    expect(rollouts.at(-1)?.prompt).toMatchObject([{ content: rows[1]?.question }]);

    const talk = (size: number) => env.runGroup(Array(size).fill({ question: "talk" }), model.options);
    expect(column(await talk(12), "error")).toEqual(Array(12).fill(null));
    const errors = column(await talk(16), "error").filter((error) => error !== null);
    expect(errors).toMatchObject([over("maxGroupBytes"), over("maxGroupBytes")]);

    const unpaid = await env.evaluate({ ...baseline, numExamples: 1, rolloutsPerExample: 401 });
    expect(unpaid.rollouts).toHaveLength(401);
  });
});
