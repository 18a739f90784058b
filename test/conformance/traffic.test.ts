import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { send, startModel } from "../support/model-server.js";
import { baseline, column, conformance, refusal } from "./suite.js";

const rows = (count: number, more = {}) => Array.from({ length: count }, (_, at) => ({ question: `q${at}`, ...more }));

conformance("sharing a model server", ({ shared }) => {
  test.each([429, 503])("concurrency falls to what a server takes (%i), and no rollout fails", async (status) => {
    const state = { held: 0, refusals: [] as number[], accepted: 0 };
    const model = await startModel(async (_, response) => {
      if (state.held >= 4) {
        state.refusals.push(state.accepted);
        return send(response, status, {}, { "retry-after-ms": "20" });
      }
      state.held++;
      state.accepted++;
      await sleep(20);
      state.held--;
      return "ok";
    });
    const options = { ...model.options, initialInflight: 40, maxInflight: 40, maxModelRetries: 0 };
    const { metadata } = await (await shared()).generate(rows(160), options);
    expect(metadata).toMatchObject({ num_rollouts: 160, num_errors: 0 });
    // At a fixed 40, about nine calls would be turned away for each that is taken.
    expect(state.refusals.filter((accepted) => accepted > 80).length).toBeLessThan(160);
  });

  test.each([
    [{ initialInflight: 1, maxInflight: 6 }, 6],
    [{ minInflight: 3, initialInflight: 3, maxInflight: 3 }, 3],
  ])("with %j it reaches %i in flight, and no more", LONGER_ON_RETRY, async (options, peak) => {
    const model = await startModel(async () => {
      await (model.requests.length > 12 && model.load.peak < peak ? sleep(scaled(300)) : undefined);
      return "ok";
    });
    await (await shared()).generate(rows(40), { ...model.options, ...options });
    expect(model.load.peak).toBe(peak);
  });

  test("bounds that are out of order are refused", async () => {
    const run = (await shared()).evaluate({ ...baseline, minInflight: 9, maxInflight: 3 });
    await expect(run).rejects.toMatchObject(refusal("INVALID_OPTIONS", /in that order/));
  });

  test("a rate holds over all workers, and over calls that give it", async () => {
    const [env, model, startedAt] = [await shared(), await startModel(), performance.now()];
    const options = { ...model.options, requestsPerMinute: 1200 };
    await Promise.all([env.generate(rows(8), options), env.runGroup(rows(4), options)]);
    // Only a lower bound, which no slow machine can break.
    expect([model.requests.length, performance.now() - startedAt > 11 * 50 - 10]).toEqual([12, true]);
  });

  test("several servers share the load, and a rollout stays on one", async () => {
    const servers = await Promise.all(["x", "y"].map((name) => startModel(() => name)));
    const client = { baseUrl: column(servers, "baseUrl") };
    const { rollouts, metadata } = await (await shared({ kind: "multi" })).generate(rows(12, { turns: 4 }), {
      client,
      model: "m",
    });
    const homes = rollouts.map(({ trajectory }) => trajectory.map(({ reply }) => reply.content).join(""));
    expect(new Set(homes)).toEqual(new Set(["xxxx", "yyyy"]));
    expect(metadata.base_url).toBe(client.baseUrl.join(","));
  });

  test("a dead server is left out until it is back", async () => {
    let down = true;
    const [good, gone] = [await startModel(() => "good"), await startModel()];
    const flaky = await startModel((_, response) =>
      down ? send(response, 502, {}, { "retry-after-ms": "1" }) : "back",
    );
    await gone.close();
    const options = { client: { baseUrl: column([gone, flaky, good], "baseUrl") }, model: "m", maxConcurrent: 2 };
    const replies = async () =>
      (await (await shared()).generate(rows(40), options)).rollouts.map(({ completion }) => completion[0]?.content);
    expect(await replies()).toEqual(Array(40).fill("good"));
    expect(flaky.requests.length).toBeLessThan(20);
    down = false;
    await expect.poll(replies).toContain("back");
  });
});
