import { type Environment, loadEnvironment } from "rollpool";
import { beforeEach, describe, expect, test } from "vitest";
import { backends } from "../support/backends.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { needsPython3, SCRIPTED_PY } from "../support/python.js";
import { column, eventLog, patiently } from "./suite.js";

needsPython3();

/** Scores one row for each deed, which its reward then does. */
async function score(env: Environment, deeds: string[], options = {}) {
  const inputs = deeds.map((in_reward, at) => ({ question: `q${at}`, score: 1, in_reward }));
  const { rollouts } = await env.score(inputs, Array(deeds.length).fill("a"), options);
  return { rollouts, outcomes: rollouts.map(({ error, reward }) => error?.code ?? reward) };
}

const among = (...deeds: string[]) => ["", ...deeds.flatMap((deed) => [deed, "sleep:10", ""])];

describe.each(backends.filter(({ name }) => name !== "in process"))("Python's faults $name", (backend) => {
  beforeEach((context) => void backend.needs?.(context));
  const load = (options = {}) => backend.load(SCRIPTED_PY, {}, options);

  test("an exit or a segfault costs its own row", async () => {
    const { rollouts, outcomes } = await score(await load(), among("sys.exit", "os._exit", "segfault"));
    expect(outcomes).toEqual([1, "WORKER_CRASHED", 1, 1, "WORKER_CRASHED", 1, 1, "WORKER_CRASHED", 1, 1]);
    expect(rollouts[1].error?.message).toMatch(/SystemExit: 3/);
    expect(rollouts[4].error?.message).toMatch(/exited with code 4/);
    expect(rollouts[7].error?.message).toMatch(/deeds\.py.*SIGSEGV/s);
  });

  test("a spin, in Python or inside C, costs its own row", LONGER_ON_RETRY, async () => {
    const { rollouts, outcomes } = await score(await load({ stallTimeoutMs: scaled(500) }), among("spin", "regex"));
    expect(outcomes).toEqual([1, "WORKER_STALLED", 1, 1, "WORKER_STALLED", 1, 1]);
    for (const at of [1, 4]) expect(rollouts[at].error?.message).toMatch(/deeds\.py", line \d+ in do/);
  });

  test("blocking rewards are no stall, and time out no neighbour", LONGER_ON_RETRY, async () => {
    const env = await load({ stallTimeoutMs: scaled(500), numWorkers: 1 });
    const deeds = [`sleep:${scaled(800)}`, ...Array(10).fill(`compute:${scaled(120)}`)];
    const { rollouts, outcomes } = await score(env, deeds, { timeoutMs: scaled(1200) });
    expect(outcomes).toEqual(Array(11).fill(1));
    expect(column(rollouts, "attempts")).toEqual(Array(11).fill(1));
  });
});

test("a reward that sleeps for ever is a stall in the end", async () => {
  const env = await backends[1].load(SCRIPTED_PY, {}, { stallTimeoutMs: 200, maxWorkerAttempts: 1 } as object);
  expect((await score(env, ["sleep:1e9"])).outcomes).toEqual(["WORKER_STALLED"]);
});

test(
  "a reward that blocks for longer than timeoutMs times out, and its neighbour does not",
  LONGER_ON_RETRY,
  async () => {
    await using env = await loadEnvironment(SCRIPTED_PY);
    const { outcomes } = await score(env, [`sleep:${scaled(900)}`, ""], { timeoutMs: scaled(400) });
    expect(outcomes).toEqual(["TIMEOUT", 1]);
  },
);

test.each(["sys.exit", "segfault"])(
  "in process, %s fails what is in flight, and the next gets a new process",
  async (deed) => {
    await using env = await loadEnvironment(SCRIPTED_PY);
    const { log, count } = eventLog();
    const waiting = env.score([{ question: "q", in_judge: "hang", log }], ["a"]);
    await expect.poll(() => count("waiting"), patiently).toBe(1);
    const [culprit] = (await score(env, [deed])).rollouts;
    for (const result of [culprit, (await waiting).rollouts[0]]) {
      expect(result).toMatchObject({ reward: null, error: { message: expect.stringContaining("The Python process") } });
    }
    expect((await score(env, ["", ""])).outcomes).toEqual([1, 1]);
  },
);
