import { describe, expect, test } from "vitest";
import { openSocket } from "../serve/sockets.js";
import { backends, isolations, loadPool, startHost } from "../support/backends.js";
import { CARELESS, inputsOf, startWorkingModel } from "./careless.js";
import { codes, healthy, until } from "./unruly.js";

describe.each(backends.filter(({ name }) => name !== "in process"))("stray errors $name", (backend) => {
  test("are counted with their stacks and no key, blame no neighbour, and cost no call", async (context) => {
    backend.needs?.(context);
    const env = await backend.load(CARELESS, { api_key: "hush-argument" });
    const model = await startWorkingModel(4);

    // The last rollout's rejection is reported only after it has been answered.
    const lone = await env.generate(inputsOf(["reject in reward"]), model.options);
    expect(lone.metadata.stray_errors).toMatchObject([{ message: "Error: boom [redacted]", count: 1 }]);

    const careless = ["reject in tool", "throwInTimer in tool", "throwInEvent in tool"];
    const notices: string[] = [];
    const onNotice = ({ code }: { code: string }) => void notices.push(code);
    const inputs = inputsOf([...careless, ...healthy(9)]);
    const { rollouts, metadata } = await env.generate(inputs, { ...model.options, onNotice });
    expect(rollouts).toMatchObject(inputs.map(() => ({ reward: 1, attempts: 1 })));
    expect(model.requests).toHaveLength(13 * 4);
    expect(notices.filter((code) => code === "STRAY_ERROR")).toHaveLength(3);
    const stack = expect.stringContaining("careless.mjs");
    expect(metadata.stray_errors).toMatchObject(careless.map(() => ({ stack, count: 3 })));
    const warning = { code: "STRAY_ERROR", message: stack };
    expect(rollouts.map(({ warnings }) => warnings)).toMatchObject(inputs.map((_, row) => (row < 3 ? [warning] : [])));
    expect(JSON.stringify([rollouts, metadata.stray_errors])).not.toContain("hush");
  });
});

test.each(isolations)(
  "on a %s, a hook that waits for a callback that threw fails, and a slow one does not",
  async (isolation) => {
    const env = await loadPool(CARELESS, {}, { isolation, numWorkers: 1 });
    const model = await startWorkingModel(2);
    const stuck = ["setup", "tool", "reward", "group"].map((hook) => `throwBeforeResolving in ${hook}`);
    const { rollouts } = await env.generate(inputsOf([...stuck, "slow in tool"]), model.options);
    expect(codes(rollouts)).toEqual(["ENV_ERROR", "ENV_ERROR", "ENV_ERROR", null, null]);
    expect(rollouts[1]?.error?.message).toMatch(/nothing can settle.*Error: boom.*careless\.mjs/s);
    expect(rollouts[3]?.warnings).toMatchObject([{ name: "together", message: expect.stringContaining("boom") }]);
    expect(env.stats()).toMatchObject({ crashes: 0, retries: 0 });
  },
);

test.each(isolations)("on a %s, what a failed rollout's signal ends takes no worker down", async (isolation) => {
  const env = await loadPool(CARELESS, {}, { isolation, numWorkers: 1 });
  const model = await startWorkingModel(4);
  const inputs = inputsOf(["leaveTimer in setup", "leaveChild in setup", ...healthy(2)]);
  const { rollouts, metadata } = await env.generate(inputs, model.options);
  expect(codes(rollouts)).toEqual(["ENV_ERROR", "ENV_ERROR", null, null]);
  expect(metadata.stray_errors.map(({ name }) => name).sort()).toEqual(["uncaught exception", "unhandled rejection"]);
  expect(env.stats()).toMatchObject({ crashes: 0, retries: 0 });
});

test("a flood of stray errors is bounded", async () => {
  const env = await loadPool(CARELESS, {}, { numWorkers: 1 });
  let printed = "";
  env.on("output", ({ text }) => (printed += text));
  const { metadata } = await env.generate(inputsOf(["flood in setup"]), (await startWorkingModel(1)).options);
  expect(metadata.stray_errors).toHaveLength(21);
  expect(metadata.stray_errors.at(-1)).toMatchObject({ name: "other", count: 980 });
  await until(() => printed).toContain("unhandled rejection: 19 long");
  expect(printed.length + JSON.stringify(metadata.stray_errors).length).toBeLessThan(50_000);
});

test("a session's stray error is told to the host's operator, and loses no session", async () => {
  const server = await startHost(CARELESS, {}, { numWorkers: 1 });
  const notices: string[] = [];
  server.on("notice", ({ message }) => notices.push(message));
  const [careless, stuck, bystander] = await Promise.all([0, 1, 2].map(() => openSocket(`${server.url}/ws`)));
  await bystander?.ask("reset", { row: { question: "Work.", answer: "ok" } });
  await careless?.ask("reset", { row: { question: "Work.", answer: "reject in setup" } });
  const refusal = await stuck?.ask("reset", { row: { question: "Work.", answer: "throwBeforeResolving in setup" } });
  expect(refusal).toMatchObject({ code: "EXECUTION_ERROR", cause: "ENV_ERROR" });
  expect(notices).toEqual([
    expect.stringContaining("unhandled rejection"),
    expect.stringContaining("uncaught exception"),
  ]);
  for (const session of [careless, bystander]) {
    expect(await session?.ask("step", { message: "done" })).toMatchObject({ done: true, reward: 1 });
  }
});
