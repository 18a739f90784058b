import { expect, test } from "vitest";
import { openSocket } from "../serve/sockets.js";
import { startHost } from "../support/backends.js";
import { baseline, column, conformance, SCRIPTED } from "./suite.js";

/** Release 0.1.0 gave these seeds to the same inputs. */
const RELEASED_SEEDS = {
  withIds: [606160563, 1192776737, 311094388],
  generated: [606160563, 1513198112, 606160563, 1449858923],
};

const rows = (...questions: string[]) => questions.map((question) => ({ question }));

async function seedOfSession(row: object) {
  const host = await startHost(SCRIPTED, {}, { numWorkers: 1 });
  const session = await openSocket(`${host.url}/ws`);
  const { observation } = await session.ask("reset", { row });
  return observation.metadata.seed;
}

conformance("seeds", ({ shared }) => {
  test("different inputs with no id get different seeds, the same from runRollout and runGroup", async () => {
    const env = await shared();
    const inputs = rows("a", "b", "c");
    const alone = await Promise.all(inputs.map((input) => env.runRollout(input, baseline)));
    const seeds = column(alone, "seed");
    expect(new Set(seeds).size).toBe(3);
    for (const [index, input] of inputs.entries()) {
      const group = await env.runGroup([input, { ...input }], baseline);
      expect(column(group, "seed")).toEqual([seeds[index], seeds[index]]);
    }
  });

  test("an input with no id gets the seed that a session gives that row", async () => {
    const env = await shared();
    const row = { question: "a", answer: "b", info: { level: 1 } };
    const { seed } = await env.runRollout(row, baseline);
    expect(seed).toBe(await seedOfSession(row));
  });

  test("an input with an id keeps the seed that the release gave it", async () => {
    const env = await shared();
    const inputs = [0, 7, "seven"].map((example_id) => ({ question: "a", example_id }));
    const alone = await Promise.all(inputs.map((input) => env.runRollout(input, baseline)));
    expect(column(alone, "seed")).toEqual(RELEASED_SEEDS.withIds);
    const groups = await Promise.all(inputs.map((input) => env.runGroup([input], baseline)));
    expect(column(groups.flat(), "seed")).toEqual(RELEASED_SEEDS.withIds);
  });

  test("generate keeps the seeds that the release gave", async () => {
    const env = await shared();
    const { rollouts } = await env.generate(rows("a", "b", "a", "c"), baseline);
    expect(column(rollouts, "seed")).toEqual(RELEASED_SEEDS.generated);
  });
});
