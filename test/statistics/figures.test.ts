import fc from "fast-check";
import { expect, test } from "vitest";
import { ExactSum, passAtK } from "../../dist/src/store/statistics/numbers.js";
import { Tally } from "../../dist/src/store/statistics/tally.js";

type Rewards = (number | null)[];
const reward = fc.option(fc.integer({ min: -1000, max: 1000 }).map((n) => n / 700));
const runs = fc.array(fc.array(reward, { minLength: 1, maxLength: 6 }), { minLength: 1, maxLength: 25 });
const seeded = { seed: 1, numRuns: 200 };
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** A null stands for a rollout that failed. */
function statisticsOf(groups: Rewards[]) {
  const tally = new Tally({ pass_threshold: 0.5, prices: null });
  const rest = {
    warnings: [],
    stop_condition: "completed",
    is_truncated: false,
    token_usage: { policy: null, models: {} },
    time_us: [0, 0, 0, 0],
  };
  for (const group of groups) {
    tally.add(
      group.map((one) => ({
        ...rest,
        source: `s${group.length % 2}`,
        reward: one,
        metrics: { one },
        error_code: one === null ? "ENV_ERROR" : null,
      })),
    );
  }
  return tally.statistics();
}

/** The share of all choices of k rollouts that hold a pass. */
function byCounting(passes: boolean[], k: number) {
  const choices = Array.from({ length: 2 ** passes.length }, (_, bits) => passes.filter((_, at) => bits & (1 << at)));
  return mean(choices.filter((choice) => choice.length === k).map((choice) => Number(choice.includes(true))));
}

test("the order in which groups arrive changes no digit", () => {
  const orders = runs.chain((groups) =>
    fc.tuple(fc.constant(groups), fc.shuffledSubarray(groups, { minLength: groups.length })),
  );
  fc.assert(
    fc.property(orders, ([one, other]) => {
      expect(JSON.stringify(statisticsOf(other))).toBe(JSON.stringify(statisticsOf(one)));
    }),
    seeded,
  );
});

test("means, standard error and histogram match a direct calculation", () => {
  fc.assert(
    fc.property(runs, (groups) => {
      const scored = groups.map((group) => group.filter((one) => one !== null));
      const means = scored.filter((group) => group.length > 0).map(mean);
      const spread = mean(means.map((one) => (one - mean(means)) ** 2));
      const statistics = statisticsOf(groups);
      expect(statistics).toMatchObject({
        avg_reward: means.length > 0 ? expect.closeTo(mean(means), 10) : null,
        stderr: means.length > 1 ? expect.closeTo(Math.sqrt(spread / (means.length - 1)), 10) : null,
        avg_reward_errors_as_zero: expect.closeTo(mean(groups.map((group) => mean(group.map(Number)))), 10),
        num_errors: groups.flat().length - scored.flat().length,
      });
      expect(statistics.reward_histogram.reduce((sum, bar) => sum + bar.count, 0)).toBe(scored.flat().length);
    }),
    seeded,
  );
});

test("pass@k matches counting every choice, over complete groups", () => {
  fc.assert(
    fc.property(runs, (groups) => {
      const complete = groups
        .filter((group) => !group.includes(null))
        .map((group) => group.map((one) => Number(one) >= 0.5));
      const rates = statisticsOf(groups).pass_at_k;
      expect("1" in rates).toBe(complete.length > 0);
      for (const [k, rate] of Object.entries(rates)) {
        expect(rate).toBeCloseTo(
          mean(complete.filter((group) => group.length >= +k).map((group) => byCounting(group, +k))),
          10,
        );
      }
    }),
    seeded,
  );
});

test("pass@k holds for groups whose binomials overflow", () => {
  expect(passAtK(10_000, 1, 5000)).toBeCloseTo(0.5, 10);
});

test("a sum loses nothing to large terms", () => {
  const sum = new ExactSum();
  for (const value of [1e100, 1, -1e100, 0.5]) sum.add(value);
  expect(sum.value).toBe(1.5);
});
