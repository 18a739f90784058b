import { expect, test } from "vitest";
import { KIT, SCRIPTED } from "../conformance/suite.js";
import { startHost } from "../support/backends.js";
import { startModel } from "../support/model-server.js";
import { fixture } from "../support/scratch.js";
import { COUNTER, openSocket, post, rpc } from "./sockets.js";

test.each([
  [false, { count: 100 }],
  [true, { count: 100, private: 7 }],
])("an episode gives step rewards and no answer; exposeHidden %s", async (exposeHidden, metrics) => {
  const { ask } = await openSocket(`${(await startHost(COUNTER, {}, { exposeHidden })).url}/ws`);
  const seen = [await ask("reset", { seed: 4 }), await ask("step", { amount: 1, metadata: {} }), await ask("state")];
  seen.push(await ask("step", { amount: 99 }));
  expect(seen).toEqual([
    {
      observation: { count: 0, metadata: seen[0].metadata },
      reward: null,
      done: false,
      metadata: expect.objectContaining({ example_id: 1, seed: 4 }),
    },
    { observation: { count: 1 }, reward: 1, done: false },
    { count: 1, episode_id: expect.any(String), step_count: 1 },
    {
      observation: { count: 100, metadata: seen[3].metadata },
      reward: 99,
      done: true,
      metadata: { stop_condition: "env_stopped", episode_reward: 100, metrics },
    },
  ]);
  expect(JSON.stringify(seen)).not.toContain("secret");
  expect(await ask("step", { amount: 1 })).toMatchObject({
    code: "EXECUTION_ERROR",
    message: expect.stringMatching(/over/),
  });
});

test("each bad frame gets its code, and the episode goes on", async () => {
  const { ask, raw } = await openSocket(`${(await startHost(COUNTER)).url}/ws`);
  await ask("reset");
  const frames = [
    ["{", "INVALID_JSON"],
    [{ type: "dance" }, "UNKNOWN_TYPE"],
    [[], "UNKNOWN_TYPE"],
    [{ type: "state", id: 1 }, "VALIDATION_ERROR"],
    [{ type: "step" }, "VALIDATION_ERROR"],
    [{ type: "step", data: { amount: 1, extra: 1 } }, "VALIDATION_ERROR"],
    [{ type: "reset", data: { seed: "x" } }, "VALIDATION_ERROR"],
    [{ type: "step", data: { amount: 1, fault: "refuse" } }, "EXECUTION_ERROR"],
    [`{"type":"step","data":${"[".repeat(50_000)}${"]".repeat(50_000)}}`, "LIMIT_EXCEEDED"],
  ];
  for (const [frame, code] of frames) expect(await raw(frame)).toMatchObject({ type: "error", data: { code } });
  expect((await ask("step", { amount: 2 })).observation).toEqual({ count: 2 });
});

test("tools ride on step, with failures as observations, and score ends the episode", async () => {
  const { ask } = await openSocket(`${(await startHost(COUNTER, { toolsOnly: true })).url}/ws`);
  expect((await ask("step", { type: "list_tools" })).observation.tools).toMatchObject([
    { name: "add", input_schema: { type: "object" } },
  ]);
  await ask("reset");
  const call = async (tool_name: string, args: object) =>
    (await ask("step", { type: "call_tool", tool_name, arguments: args })).observation;
  expect(await call("add", { amount: 3 })).toMatchObject({
    tool_name: "add",
    error: null,
    result: { data: 3, content: [{ text: "3" }] },
  });
  expect((await call("nope", {})).error).toEqual({ error_type: "tool_not_found", message: expect.any(String) });
  expect((await call("add", {})).error.error_type).toBe("invalid_args");
  expect((await call("add", { amount: 1, fault: "refuse" })).error).toEqual({
    error_type: "execution_error",
    message: "not now",
  });
  for (const _ of [1, 2])
    expect(await ask("score")).toMatchObject({
      reward: 3,
      done: true,
      observation: { metadata: { episode_reward: 3 } },
    });
});

test("MCP works on a socket of its own, inside /ws, and with no session", async () => {
  const { url } = await startHost(COUNTER);
  const call = { jsonrpc: "2.0", id: "a", method: "tools/call", params: { name: "add", arguments: { amount: 2 } } };
  const [bare, inside] = [await openSocket(`${url}/mcp`), await openSocket(`${url}/ws`)];
  for (const data of [2, 4]) {
    expect(await bare.raw(call)).toMatchObject({ id: "a", result: { data } });
    expect((await inside.ask("mcp", call)).result.data).toBe(data);
    expect((await post(`${url}/mcp`, call)).body.result.data).toBe(2);
  }
  expect((await rpc(url, "tools/list")).result.tools[0]).toHaveProperty("inputSchema");
  const errors = [
    await post(`${url}/mcp`, "{"),
    await post(`${url}/mcp`, {}),
    await post(`${url}/mcp`, { ...call, method: "x" }),
  ];
  expect(errors.map(({ status, body }) => [status, body.error.code])).toEqual(
    [-32700, -32600, -32601].map((code) => [200, code]),
  );
});

test("the HTTP routes keep nothing, and describe the environment", async () => {
  const { url } = await startHost(COUNTER, {}, { maxSessions: 1 });
  const get = async (path: string) => (await fetch(url + path)).json();
  expect((await post(`${url}/reset`, "")).body).toMatchObject({ observation: { count: 0 }, done: false });
  for (const _ of [1, 2])
    expect((await post(`${url}/step`, { action: { amount: 2 } })).body.observation).toEqual({ count: 2 });
  expect(await post(`${url}/step`, { action: {} })).toMatchObject({
    status: 422,
    body: { detail: [{ msg: expect.stringMatching(/amount/) }] },
  });
  expect(await get("/metadata")).toMatchObject({ name: "counter" });
  expect((await get("/schema")).action.required).toEqual(["amount"]);
  expect(Object.keys((await get("/openapi.json")).paths)).toEqual(
    expect.arrayContaining(["/reset", "/step", "/state"]),
  );
});

test("a single turn is one step, on a row of the client's, judged by the operator's model", async () => {
  const judge = await startModel(() => "0.5");
  const { url } = await startHost(SCRIPTED, { models: ["judge"] }, { models: { judge: judge.options } });
  const { ask } = await openSocket(`${url}/ws`);
  expect((await ask("reset", { row: { question: "mine" } })).observation.text).toBe("mine");
  expect(await ask("step", { message: "hello" })).toMatchObject({ reward: 0.5, done: true });
  expect(judge.requests[0].last).toBe("hello");
  const without = await openSocket(`${(await startHost(SCRIPTED, { models: ["judge"] })).url}/ws`);
  expect((await without.ask("reset")).message).toMatch(/needs a model "judge"/);
});

test("a game of several actors is refused, since a session has one player", async () => {
  const { ask } = await openSocket(`${(await startHost(fixture("conformance/nim.mjs"), {})).url}/ws`);
  expect((await ask("reset")).message).toMatch(/several actors cannot be stepped.*batches/);
});

test("a group is stepped by source, and an agent is refused", async () => {
  const { ask } = await openSocket(`${(await startHost(KIT, { kind: "nested" })).url}/ws`);
  expect((await ask("reset", { source: "gym", index: 4 })).metadata).toMatchObject({ source: "gym", example_id: 1 });
  expect(await ask("step", { add: 1 })).toMatchObject({ observation: { total: 1 }, reward: 0.5 });
  expect(await ask("state")).toMatchObject({ total: 1 });
  expect((await ask("reset", { source: "agent" })).message).toMatch(/cannot be stepped/);
  expect((await ask("reset", { source: "nope" })).code).toBe("VALIDATION_ERROR");
});
