import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { backends, loadPool } from "../support/backends.js";
import { runCli, startCli } from "../support/cli.js";
import { completion, type Handler, send, startModel } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { needsVerifiers } from "../support/verifiers.js";

const FAULTS = fixture("verifiers/classic_faults.py");

/** Points the environment at the pinned verifiers, and returns a function that reads the events that it has noted. */
function prepare(context) {
  const eventsFile = join(scratchDir(), "events");
  writeFileSync(eventsFile, "");
  vi.stubEnv("VIRTUAL_ENV", needsVerifiers(context));
  vi.stubEnv("EVENTS_FILE", eventsFile);
  onTestFinished(() => void vi.unstubAllEnvs());
  return () =>
    readFileSync(eventsFile, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
}

const answer: Handler = ({ last }, response) => {
  if (last === "refused") return send(response, 400, { error: { message: "Bad request." } });
  if (last === "again: overflows") return send(response, 400, { error: { code: "context_length_exceeded" } });
  if (last.endsWith("empty")) return completion({ content: null });
  if (last.endsWith("signed")) return completion({ content: "a", reasoning_details: [{ signature: last }] });
  return last;
};

const errorOf = (code: string, message: RegExp) => ({
  reward: null,
  error: { code, message: expect.stringMatching(message) },
});

const EXPECTED = {
  fine: {
    reward: 4,
    metrics: { secret: 4, only_watched: 1, num_turns: 2 },
    stop_condition: "max_turns_reached",
    state: { secret: 4, when: "2020-01-02" },
    trajectory: [{ kept_messages: 1 }, { kept_messages: 2 }],
  },
  "reward raises": {
    reward: null,
    metrics: { secret: null },
    error: {
      code: "REWARD_FAILED",
      message: expect.stringMatching(
        /^The reward "secret" failed: ZeroDivisionError: .* \(classic_faults.py, line \d+\)$/,
      ),
      stack: expect.stringMatching(/^Traceback.*in secret\n +return 1 \/ 0/s),
    },
  },
  "reward is nan": errorOf("REWARD_FAILED", /"secret" failed: it returned nan/),
  "reward is none": errorOf("REWARD_FAILED", /"secret" failed: it returned None/),
  "metric raises": {
    reward: 13,
    metrics: { only_watched: null },
    warnings: [{ code: "METRIC_FAILED", name: "only_watched" }],
  },
  "setup raises": errorOf("ENV_ERROR", /RuntimeError: no setup/),
  "sandbox fails": errorOf("ENV_ERROR", /OSError: no sandbox/),
  "other model": errorOf("ENV_ERROR", /was asked for "simulated-user"/),
  refused: errorOf("MODEL_ERROR", /Bad request/),
  "broken call": { reward: 11, error: null, stop_condition: "tool_parse_error" },
  overflows: { reward: 9, error: null, stop_condition: "prompt_too_long", is_truncated: true },
  empty: { reward: 5, error: null },
  signed: {
    completion: [
      { reasoning_details: [{ signature: "signed" }] },
      {},
      { reasoning_details: [{ signature: "again: signed" }] },
    ],
    trajectory: [{}, { kept_messages: 2 }],
  },
};

test.for(backends)(
  "a verifiers environment keeps its records, failures and life cycle $name",
  async (backend, context) => {
    backend.needs?.(context);
    const events = prepare(context);
    const { options, requests } = await startModel(answer);
    const env = await backend.load(FAULTS);

    const questions = Object.keys(EXPECTED);
    const inputs = questions.map((question) => ({ question }));
    const run = { ...options, stateColumns: ["secret", "when"], samplingArgs: { temperature: 0.1 } };
    const { rollouts } = await env.generate(inputs, run);
    expect(Object.fromEntries(rollouts.map((one, row) => [questions[row], one]))).toMatchObject(EXPECTED);
    expect(requests[0]?.body).toMatchObject({ temperature: 0.1, max_tokens: 9, top_k: 3 });

    const late = await env.runRollout({ question: "hangs" }, { ...options, timeoutMs: 1000 });
    expect(late).toMatchObject({ reward: null, error: { code: "TIMEOUT" } });

    // The rows are shuffled with no seed, and hold values that JSON cannot.
    const { rollouts: own } = await env.evaluate(options);
    expect(own.map(({ metrics }) => metrics.keeps_types)).toEqual(new Array(8).fill(1));

    await env.close();
    const cleanedUp = events().flatMap(([event, question]) => (event === "cleanup" ? question : []));
    expect(cleanedUp.filter((question) => !question.startsWith("row")).sort()).toEqual([...questions, "hangs"].sort());
    expect(events().at(-1)).toEqual(["teardown"]);
  },
);

test("a row from one process is the same row in another, and given completions are stepped through", async (context) => {
  const events = prepare(context);
  const { options } = await startModel();
  const [one, other] = await Promise.all([1, 2].map(() => loadPool(FAULTS, {}, { numWorkers: 1 })));
  const rows = await one.getDataset();
  const { rollouts } = await other.generate(rows, options);
  expect(rollouts.map(({ metrics }) => metrics.keeps_types)).toEqual(new Array(8).fill(1));
  expect(await other.getDataset()).toEqual(rows);
  // One builder with no seed makes both splits, which must not come out equal.
  const training = await other.getDataset({ split: "train" });
  expect(new Set([...rows, ...training].map(({ info }) => info.question)).size).toBe(16);

  const reply = { role: "assistant", content: "a" };
  const inputs = [{ question: "short" }, { question: "too long" }];
  const scored = await other.score(inputs, [[reply], [reply, reply, reply]]);
  expect(scored.rollouts).toMatchObject([
    { reward: 5 },
    errorOf("INVALID_INPUT", /3 replies, but the episode ends at reply 2/),
  ]);

  await Promise.all([one.close(), other.close()]);
  expect(events().filter(([event]) => event === "teardown")).toHaveLength(2);
});

test("rescoring refuses state that was not saved, and gives the run's rewards from saved state or a replay", async (context) => {
  prepare(context);
  const { baseUrl, requests } = await startModel();
  const cwd = scratchDir();
  const rewardsOf = async (...args: string[]) => {
    const { status, stdout, stderr } = await runCli([...args, "-w", "1", "--json"], { cwd });
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout).avg_metrics;
  };
  const play = ["eval", FAULTS, "-m", "stand-in", "-b", baseUrl];
  const [metrics] = await Promise.all([
    rewardsOf(...play, "--run-dir", "bare"),
    rewardsOf(...play, "--run-dir", "saved", "-C", "secret"),
  ]);
  expect(metrics).toMatchObject({ keeps_types: 1, num_turns: 2 });
  requests.length = 0;

  const refused = await runCli(["rescore", "bare", "-w", "1"], { cwd });
  expect(refused.status).toBe(2);
  expect(refused.stderr).toMatch(/reads state\.secret, which the run did not save.*--replay/s);
  expect(await rewardsOf("rescore", "saved")).toEqual(metrics);
  expect(await rewardsOf("rescore", "bare", "--replay")).toEqual(metrics);
  expect(requests).toEqual([]);
});

test("check passes a verifiers environment, and a person can play one", async (context) => {
  prepare(context);
  const checked = await runCli(["check", FAULTS, "--json"]);
  expect(checked.status, checked.stdout + checked.stderr).toBe(0);

  const { child, done } = startCli(["play", FAULTS]);
  child.stdin.end("first\nsecond\n");
  const { status, stdout } = await done;
  expect(status).toBe(0);
  expect(stdout).toMatch(/again: row .*keeps_types\D+1/s);
});

test("arguments that load_environment does not take are refused with those that it does", async (context) => {
  prepare(context);
  await expect(loadPool(fixture("verifiers/classic_kinds.py"), { groupd: true })).rejects.toMatchObject({
    code: "INVALID_OPTIONS",
    message: expect.stringMatching(/'groupd'.*It takes grouped\./),
  });
});
