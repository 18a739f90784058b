import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventLog } from "../conformance/suite.js";
import { connect, loadPool, startHost } from "../support/backends.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { peakOpen, SLOTS, startModelWithStragglers } from "../support/stragglers.js";
import { until } from "./unruly.js";

/** Each has a limit of 8 rollouts, and one worker. */
const limited = {
  "a caller's": async (log: string) => {
    const env = await loadPool(SLOTS, { log }, { numWorkers: 1 });
    return { env, pool: env, maxConcurrent: 8 };
  },
  "a host's": async (log: string) => {
    const host = await startHost(SLOTS, { log }, { numWorkers: 1, maxConcurrent: 8 });
    return { env: await connect(host.url), pool: host, maxConcurrent: 48 };
  },
};

test.each(Object.entries(limited))(
  "groups that start over after giving slots back keep to %s limit",
  async (_, open) => {
    const { log, lines, count } = eventLog();
    const model = await startModelWithStragglers();
    const { env, pool, maxConcurrent } = await open(log);
    const run = env.evaluate({ ...model.options, rolloutsPerExample: 4, maxConcurrent });
    await until(() => count("cleanup")).toBe(15);
    const eventsBeforeDeath = lines().length;
    process.kill(pool.stats().workers[0].pid, "SIGKILL");
    await until(() => lines().length).toBeGreaterThan(eventsBeforeDeath);
    model.release();
    const { rollouts, metadata } = await run;
    expect(metadata).toMatchObject({ num_rollouts: 48, avg_reward: 1 });
    expect(rollouts.filter(({ attempts }) => attempts === 2)).toHaveLength(20);
    expect(peakOpen(lines().slice(eventsBeforeDeath))).toBeLessThanOrEqual(8);
  },
);

test("groups that give slots back stay within a low limits.maxPendingGroups", async () => {
  const model = await startModelWithStragglers();
  const env = await loadPool(SLOTS, { log: eventLog().log }, { numWorkers: 1, limits: { maxPendingGroups: 2 } });
  const run = env.evaluate({ ...model.options, rolloutsPerExample: 4, maxConcurrent: 8 });
  await until(() => model.requests.length).toBe(8);
  await sleep(50);
  model.release();
  expect((await run).metadata.num_errors).toBe(0);
});

test("the summary says what it cost that rollouts held their slots", async () => {
  const model = await startModel(({ last }) => sleep(model.requests.length === 1 ? 500 : 0, last));
  const args = JSON.stringify({ log: eventLog().log, together: true });
  const flags = ["-a", args, "-m", "stand-in", "-b", model.baseUrl, "-n", "1", "-r", "4", "-w", "0"];
  const { stdout } = await runCli(["eval", SLOTS, ...flags]);
  expect(stdout).toMatch(/^Slots +[\d.]+% of slot time was idle/m);
});
