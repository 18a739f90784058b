import { expect, test } from "vitest";
import { baseline, column, never, refusal, SCRIPTED, texts } from "../conformance/suite.js";
import { connect, startHost } from "../support/backends.js";
import { send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { startFrameTap } from "./frame-tap.js";

async function connectThroughTap(changeOffer = (capabilities: string[]) => capabilities) {
  const host = await startHost(SCRIPTED, {}, { numWorkers: 1 });
  const tap = await startFrameTap(host.url);
  tap.changeOffer = changeOffer;
  return { tap, env: await connect(tap.url) };
}

const without = (unwanted: string) => (capabilities: string[]) => capabilities.filter((name) => name !== unwanted);
const bodiesOf = (frames, op: string) => frames.filter((frame) => frame.op === op).map(({ body }) => body);
const questions = (count: number) => Array.from({ length: count }, (_, index) => ({ question: `q${index}` }));

test("a rate's permits have frames of their own", async () => {
  const { tap, env } = await connectThroughTap();
  const model = await startModel();
  const { rollouts } = await env.generate(questions(3), { ...model.options, requestsPerMinute: 60_000 });
  expect(texts(rollouts)).toEqual(["q0", "q1", "q2"]);
  expect(bodiesOf(tap.toHost, "permit_reply")).toEqual(Array(3).fill({ granted: true }));
  expect(column(bodiesOf(tap.toClient, "model_call"), "role")).toEqual(Array(3).fill("policy"));
});

test("an overloaded server is reported in a notice", async () => {
  const { tap, env } = await connectThroughTap();
  const model = await startModel(({ last }, response) =>
    model.requests.length === 1 ? send(response, 429, {}, { "retry-after-ms": "1" }) : last,
  );
  const { rollouts } = await env.generate(questions(1), { ...model.options, initialInflight: 2, maxInflight: 4 });
  expect(texts(rollouts)).toEqual(["q0"]);
  const notices = column(bodiesOf(tap.toClient, "notice"), "notice");
  expect(notices.filter(({ kind }) => kind === "overload")).toHaveLength(1);
  expect(column(bodiesOf(tap.toClient, "model_call"), "role")).toEqual(["policy", "policy"]);
});

test("a model call names its replica in a field, and reaches that server", async () => {
  const { tap, env } = await connectThroughTap();
  const servers = [await startModel(() => "first"), await startModel(() => "second")];
  const client = { baseUrl: column(servers, "baseUrl") };
  const { rollouts } = await env.generate(questions(6), { client, model: "stand-in" });
  expect(new Set(texts(rollouts))).toEqual(new Set(["first", "second"]));
  const modelCalls = bodiesOf(tap.toClient, "model_call");
  expect(column(modelCalls, "role")).toEqual(Array(6).fill("policy"));
  expect(modelCalls.filter(({ replica }) => replica === 0)).toHaveLength(servers[1].requests.length);
});

test.each([
  ["describe", (env) => env.evaluate(baseline)],
  ["get_rows", (env) => env.getDataset()],
  ["run_group", (env) => env.runGroup(questions(1), baseline)],
])("a host that does not offer %s is not asked for it", async (capability, use) => {
  const { tap, env } = await connectThroughTap(without(capability));
  await expect(use(env)).rejects.toMatchObject(refusal("PROTOCOL_ERROR", new RegExp(`not offer "${capability}"`)));
  expect(column(tap.toHost, "op")).not.toContain(capability);
});

test("a call is cancelled without asking a host that does not offer cancel", async () => {
  const { tap, env } = await connectThroughTap(without("cancel"));
  const model = await startModel(never);
  const controller = new AbortController();
  const outcome = env.runGroup(questions(1), { ...model.options, signal: controller.signal }).catch((error) => error);
  await expect.poll(() => model.requests.length).toBe(1);
  controller.abort();
  expect(await outcome).toMatchObject({ code: "CANCELLED" });
  await expect.poll(() => column(tap.toHost, "op")).toContain("release");
  expect(column(tap.toHost, "op")).not.toContain("cancel");
});

test("a request is not repeated to a host that comes back without its capability", async () => {
  const { tap, env } = await connectThroughTap();
  const model = await startModel(never);
  const outcome = env.runGroup(questions(1), model.options).catch((error) => error);
  await expect.poll(() => model.requests.length).toBe(1);
  tap.changeOffer = without("run_group");
  tap.cut();
  expect(await outcome).toMatchObject(refusal("PROTOCOL_ERROR", /not offer "run_group"/));
  expect(bodiesOf(tap.toHost, "run_group")).toHaveLength(1);
});

test("a host that claims to keep a cache is sent no cache settings and no key", async () => {
  const { tap, env } = await connectThroughTap((capabilities) => [...capabilities, "cache"]);
  const model = await startModel();
  const options = { client: { baseUrl: model.baseUrl, apiKey: "only-the-client-has-this" }, model: "stand-in" };
  await expect(env.generate(questions(1), { ...options, cache: scratchDir() })).rejects.toMatchObject(
    refusal("INVALID_OPTIONS", /cache.* cannot be used with a host/),
  );
  await env.generate(questions(1), options);
  const opened = bodiesOf(tap.toHost, "open");
  expect(opened).toHaveLength(1);
  expect(JSON.parse(opened[0].settings)).not.toHaveProperty("cache");
  expect(JSON.stringify(tap.toHost)).not.toContain(options.client.apiKey);
});
