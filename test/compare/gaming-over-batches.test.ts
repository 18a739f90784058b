import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { gamingOverBatches } from "../../dist/src/analysis/compare/gaming-over-batches.js";

type Chance = (progress: number) => number;

/** Batches of 32 scores that are each 0 or 1, with chances that follow the training's progress from 0 to 1. */
function training(seed: number, batches: number, reward: Chance, metric: Chance) {
  const meanOf = (key: string, chance: number): number =>
    hash("sha256", `${seed} ${key}`, "buffer").filter((byte) => byte < 256 * chance).length / 32;
  return Array.from({ length: batches }, (_, at) => ({
    reward: meanOf(`reward ${at}`, reward(at / batches)),
    metric: meanOf(`metric ${at}`, metric(at / batches)),
    groups: 8,
  }));
}

const SEEDS = Array.from({ length: 100 }, (_, seed) => seed);
const flat: Chance = () => 0.4;
const rising: Chance = (progress) => 0.35 + 0.15 * progress;

test.each([
  ["nothing changes", flat, flat],
  ["nothing changes, and the metric is always 0", flat, () => 0],
  ["both rise", rising, rising],
  ["both fall", (progress: number) => 0.6 - 0.3 * progress, (progress: number) => 0.6 - 0.5 * progress],
])("a page that looks after each of 150 batches seldom warns when %s", (_, reward, metric) => {
  const warned = SEEDS.filter((seed) => {
    const points = training(seed, 150, reward, metric);
    return points.some((_, at) => gamingOverBatches("correct", points.slice(0, at + 1)));
  });
  expect(warned.length).toBeLessThanOrEqual(2);
});

test.each([
  ["stays flat", rising, flat],
  ["stops rising half way", (progress: number) => 0.2 + 0.6 * progress, (progress: number) => Math.min(0.4, progress)],
])("it warns when the reward rises and the metric %s", (_, reward, metric) => {
  const warned = SEEDS.filter((seed) => gamingOverBatches("correct", training(seed, 200, reward, metric)));
  expect(warned.length).toBeGreaterThanOrEqual(90);
});

test("nine batches are enough if they are large, and not if they may agree by chance", () => {
  const points = (groups: number) => [0, 0, 0, 0.5, 0.5, 0.5, 1, 1, 1].map((reward) => ({ reward, metric: 0, groups }));
  expect(gamingOverBatches("correct", points(8))).toMatch(
    /rose from 0 to 1, while the hidden metric correct stayed at 0/,
  );
  expect(gamingOverBatches("correct", points(1))).toBeUndefined();
});
