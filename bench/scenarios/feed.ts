// How much a trainer gains by sampling its next batch while it trains, when the feed waits for every slow group.
import { setTimeout as sleep } from "node:timers/promises";
import { EnvClient, type Environment } from "rollpool";
import { rollpool } from "../contestants/node.js";
import { type Bench, spreadOf, type Table } from "../harness/bench.js";
import { startServer } from "../harness/server.js";

const GROUP_SIZE = 8;
const GROUPS_PER_BATCH = 8;
const BATCH_SIZE = GROUP_SIZE * GROUPS_PER_BATCH;
const FEEDS = [
  { name: "on policy", maxOffPolicySteps: 0 },
  { name: "one step off policy", maxOffPolicySteps: 1 },
];

export async function fairFeed(bench: Bench): Promise<void> {
  const { name, prepare } = rollpool();
  bench.contestants.set(name, { version: await prepare(), settings: "`batches` on a pool, with no `runDir`." });
  const server = await startServer({ solutions: bench.data.solutions, delayMs: bench.size(50, 2), longTail: true });
  const env = await EnvClient.load("gsm8k", { dataset: bench.data.dataset(bench.data.size) });
  try {
    const measure = (steps: number, trainingMs: number): Promise<number> =>
      batchesPerSecond(bench, env, server.baseUrl, steps, trainingMs);
    const samplingMs = 1000 / (await measure(0, 0));
    const feeds = FEEDS.map((feed) => ({ ...feed, rates: [] as number[] }));
    for (let round = 0; round < bench.settings.repeats; round++) {
      for (const { name, maxOffPolicySteps, rates } of feeds) {
        const rate = await measure(maxOffPolicySteps, samplingMs);
        rates.push(rate);
        console.error(`A fair feed | ${name} | ${rate.toFixed(2)} batches/s`);
      }
    }
    const rows: Table["rows"] = feeds.map(({ name, rates }) => ({
      name,
      runs: rates.length,
      values: { batchesPerS: spreadOf(rates) },
    }));
    const title = `Batches of ${GROUPS_PER_BATCH} groups of ${GROUP_SIZE}; sampling and training each take ${Math.round(samplingMs)} ms`;
    bench.tables.push({ title, columns: ["batchesPerS"], rows });
    const [onPolicy = Number.NaN, offPolicy = Number.NaN] = feeds.map(({ rates }) => spreadOf(rates).median);
    bench.target("Batches a second: one step off policy over on policy", offPolicy / onPolicy, "×", { atLeast: 1.5 });
  } finally {
    await env.close();
    await server.stop();
  }
}

/** Times the batches after the first. It throws if the feed gained its speed by dropping a group. */
async function batchesPerSecond(
  bench: Bench,
  env: Environment,
  baseUrl: string,
  maxOffPolicySteps: number,
  trainingMs: number,
): Promise<number> {
  const batchCount = bench.size(40, 2);
  const feed = env.batches({
    client: { baseUrl },
    model: "stand-in",
    batchSize: BATCH_SIZE,
    rolloutsPerExample: GROUP_SIZE,
    maxOffPolicySteps,
  });
  let startedAt = 0;
  for await (const { index, rollouts, dropped } of feed) {
    if (dropped.tasks.length > 0) throw new Error(`Batch ${index} dropped a ${dropped.tasks[0]?.reason} group.`);
    for (const { row, reward } of rollouts) {
      if (reward !== bench.data.rewardOf(row)) throw new Error(`Row ${row} got the reward ${reward}.`);
    }
    if (index === 0) startedAt = performance.now();
    if (index === batchCount) return batchCount / ((performance.now() - startedAt) / 1000);
    await sleep(trainingMs);
    feed.setPolicyVersion(index + 1);
  }
  throw new Error("The feed ended.");
}
