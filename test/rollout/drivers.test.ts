// The contract of a driver, checked for each one. They all play a game of counting to a target, one number a turn.
import { AgentEnv, GymEnv, loadEnvironment } from "rollpool";
import { describe, expect, onTestFinished, test } from "vitest";
import { Abort } from "../../dist/src/core/abort.js";
import { cancelled } from "../../dist/src/core/errors.js";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { specOf } from "../../dist/src/env/definition.js";
import { checkRow } from "../../dist/src/records/input.js";
import { ModelDirectory } from "../../dist/src/rollout/call-models.js";
import { EventLoopMonitor } from "../../dist/src/rollout/deadline.js";
import { chooseDriver } from "../../dist/src/rollout/drivers/choose.js";
import { sessionDriver } from "../../dist/src/rollout/drivers/session.js";
import { Rollout } from "../../dist/src/rollout/rollout.js";

const TARGET = 3;
const ROW = { question: "Count." };
const REPLY = { role: "assistant", content: "next" };
const limits = limitsSchema.parse({});

function countingGame({ isAgent = false, maxTurns = 10, events = [], onSetup = () => {} } = {}) {
  const common = {
    maxTurns,
    baseline: () => REPLY.content,
    rubric: { count: ({ state }) => state.count },
    cleanup: () => events.push("cleanup"),
    async setup() {
      events.push("setup");
      await onSetup();
      return { count: 0 };
    },
  };
  if (isAgent) {
    return new AgentEnv({
      ...common,
      async run({ client, prompt, state }) {
        for (; state.count < TARGET; state.count++) await client.chat.completions.create({ messages: prompt });
      },
    });
  }
  return new GymEnv({
    ...common,
    reset: () => "0",
    step(_, { state }) {
      state.count++;
      return { observation: String(state.count), done: state.count === TARGET };
    },
  });
}

/** A whole game as an earlier run would have saved it. */
async function savedGame() {
  const env = await loadEnvironment(countingGame());
  onTestFinished(() => env.close());
  return env.runRollout(ROW, { model: "baseline", stateColumns: ["count"] });
}

const member = { position: 0, ...checkRow(ROW, 0, "The row", limits) };
const trainer = { nextMove: async () => ({ kind: "reply", message: REPLY }), showEnd() {} };
const rescoring = (replay) => async (spec) =>
  chooseDriver("rescore", { ...member, saved: { result: await savedGame(), replay } }, spec);

/** `pastLimit` says what becomes of a game that needs more turns than `maxTurns` allows. */
const DRIVERS = [
  { name: "policy", create: (spec) => chooseDriver("play", member, spec), pastLimit: "stops" },
  { name: "agent", create: (spec) => chooseDriver("play", member, spec), pastLimit: "stops", isAgent: true },
  { name: "session", create: () => sessionDriver(trainer), pastLimit: "stops" },
  {
    name: "completion",
    create: (spec) => chooseDriver("score", { ...member, completion: Array(TARGET).fill(REPLY) }, spec),
    pastLimit: "is refused",
  },
  { name: "replay", create: rescoring(true), pastLimit: "keeps its saved end" },
  { name: "saved", create: rescoring(false), pastLimit: "keeps its saved end", runsHooks: false },
];

const repliesIn = (rollout) => rollout.episode.completion.filter(({ role }) => role === "assistant");

describe.each(DRIVERS)("the $name driver", ({ create, pastLimit, isAgent = false, runsHooks = true }) => {
  async function newRollout(options = {}) {
    const spec = specOf(countingGame({ isAgent, ...options }), "The game");
    const settings = {
      policy: "baseline",
      models: {},
      sampling_overrides: {},
      timeout_ms: 600_000,
      max_total_tokens: null,
      state_columns: [],
    };
    const models = new ModelDirectory(limits, undefined).of({ settings }, spec);
    const scope = { spec, settings, models, limits, loop: new EventLoopMonitor(), abort: new Abort() };
    return new Rollout(scope, { member, index: 0, seed: 1 }, await create(spec));
  }

  test("takes the episode to its end, where it is scored", async () => {
    const rollout = await newRollout();
    await rollout.play();
    expect(rollout.error).toBeNull();
    expect(rollout.ending.stopCondition).toBe(isAgent ? "completed" : "env_stopped");
    expect(repliesIn(rollout)).toHaveLength(TARGET);
    expect(rollout.sheet.reward()).toBe(TARGET);
  });

  test("runs setup and cleanup once each, or neither", async () => {
    const events = [];
    const rollout = await newRollout({ events });
    await rollout.play();
    await rollout.cleanUp();
    expect(rollout.driver.runsHooks).toBe(runsHooks);
    expect(events).toEqual(runsHooks ? ["setup", "cleanup"] : []);
  });

  test("ends by itself on the last turn that is allowed", async () => {
    const rollout = await newRollout({ maxTurns: TARGET });
    await rollout.play();
    expect(rollout.ending.stopCondition).toBe(isAgent ? "completed" : "env_stopped");
  });

  test.each([0, TARGET - 1])(`with maxTurns %i, a longer game ${pastLimit}`, async (maxTurns) => {
    const rollout = await newRollout({ maxTurns });
    await rollout.play();
    const expected = {
      stops: { error: undefined, stop: "max_turns_reached", replies: maxTurns, reward: maxTurns },
      "is refused": { error: "INVALID_INPUT", stop: undefined, replies: 0, reward: null },
      "keeps its saved end": { error: undefined, stop: "env_stopped", replies: TARGET, reward: TARGET },
    }[pastLimit];
    expect({
      error: rollout.error?.code,
      stop: rollout.ending?.stopCondition,
      replies: repliesIn(rollout).length,
      reward: rollout.sheet.reward(),
    }).toEqual(expected);
  });

  test("adds nothing to a rollout that was cancelled", async () => {
    const rollout = await newRollout();
    rollout.abort.abort(cancelled());
    await expect(rollout.driver.drive(rollout)).rejects.toMatchObject({ code: "CANCELLED" });
    expect(rollout.episode.completion).toEqual([]);
  });

  if (!runsHooks) return;

  test("a hook that throws gives an error and no score, and is still cleaned up after", async () => {
    const events = [];
    const rollout = await newRollout({ events, onSetup: () => Promise.reject(new Error("No database.")) });
    await rollout.play();
    await rollout.cleanUp();
    expect(rollout.error).toMatchObject({ code: "ENV_ERROR", message: expect.stringContaining("No database.") });
    expect(rollout.ending).toBeUndefined();
    expect(rollout.sheet.reward()).toBeNull();
    expect(events).toEqual(["setup", "cleanup"]);
  });

  test("a cancellation ends the rollout while a hook hangs", async () => {
    const rollout = await newRollout({ onSetup: () => new Promise(() => {}) });
    const playing = rollout.play();
    rollout.abort.abort(cancelled());
    await playing;
    expect(rollout.error).toMatchObject({ code: "CANCELLED" });
  });
});

test.each(["score", "rescore"])("a request to %s does not fall back on the policy", (kind) => {
  const spec = specOf(countingGame(), "The game");
  expect(() => chooseDriver(kind, member, spec)).toThrow(expect.objectContaining({ code: "PROTOCOL_ERROR" }));
});
