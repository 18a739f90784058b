import { expect, test, vi } from "vitest";
import { endpointOf } from "../../dist/src/serve/prime-rl/address.js";
import { gate, never, refusal } from "../conformance/suite.js";
import { runShell, startCli } from "../support/cli.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { type Handler, send, startModel } from "../support/model-server.js";
import { buildWithout } from "../support/without-packages.js";
import { type Answer, openPeer, SUMS, startPrimeHost } from "./peer.js";
import { withTokens } from "./token-model.js";

async function start(args = {}, options = {}, handler: Handler = withTokens) {
  const model = await startModel(handler);
  const { host, address } = await startPrimeHost(model.baseUrl, args, options);
  const peer = openPeer(address, model.baseUrl);
  const notices: string[] = [];
  host.on("notice", ({ code }) => notices.push(code));
  return { model, host, address, peer, notices, tasks: await peer.tasks() };
}

const failure = (type: string, message = /./) => ({
  success: true,
  head: { ok: false, errors: [{ type, message: expect.stringMatching(message) }] },
  deltas: [],
});
const outcomeOf = ({ head }: Answer) => head.errors?.[0]?.type ?? "ok";

test("an address is of loopback unless it names another, which needs openToAll", () => {
  for (const address of ["5000", ":5000", "localhost:5000", "tcp://127.0.0.1:5000"]) {
    expect(endpointOf(address, false)).toBe("tcp://127.0.0.1:5000");
  }
  expect(endpointOf("tcp://[::1]:0", false)).toBe("tcp://[::1]:*");
  for (const address of ["tcp://0.0.0.0:5000", "tcp://*:5000", "tcp://[::]:5000", "tcp://eth0:5000"]) {
    expect(() => endpointOf(address, false)).toThrow(/no authentication/);
    expect(endpointOf(address, true)).toBe(address);
  }
  for (const address of ["", "http://127.0.0.1:5000", "tcp://127.0.0.1", "70000", "tcp://127.0.0.1;*:1"]) {
    expect(() => endpointOf(address, true)).toThrow(/must be a port/);
  }
});

test("a host that could give no right episode does not start, and frees its address", async () => {
  const { model, host, address } = await start();
  const refused = (args: object, options = {}) => expect(startPrimeHost(model.baseUrl, args, options)).rejects;
  await refused({}, { primeRl: address }).toMatchObject(refusal("INVALID_OPTIONS", /Cannot listen for prime-rl/));
  await refused({}, { allowModels: [] }).toMatchObject(refusal("INVALID_OPTIONS", /needs allowModels/));
  await host.close();
  await refused({ groupReward: true }, { primeRl: address }).toMatchObject(refusal("INVALID_ENV", /scoreGroup/));
  await refused({ judged: true }, { primeRl: address }).toMatchObject(refusal("INVALID_OPTIONS", /model "judge"/));
});

test("without zeromq the message has the command", async () => {
  const { baseUrl } = await startModel();
  const script = `"$1" dist/src/cli/main.js serve wordle --prime-rl 0 --allow-model ${baseUrl}`;
  const { status, stderr } = await runShell(script, [], { cwd: buildWithout("zeromq") });
  expect(stderr).toContain("npm install zeromq@6");
  expect(status).toBe(2);
});

test("only an allowed URL is called, with the operator's key and nothing that the peer names", async () => {
  vi.stubEnv("OPERATORS_KEY", "sk-operator");
  vi.stubEnv("NAMED_BY_PEER", "sk-private");
  const model = await startModel(withTokens);
  const other = await startModel(withTokens);
  const allowModels = [{ baseUrl: model.baseUrl, apiKeyVar: "OPERATORS_KEY" }];
  const { host, address } = await startPrimeHost(model.baseUrl, {}, { allowModels });
  const notices: string[] = [];
  host.on("notice", ({ code }) => notices.push(code));
  const peer = openPeer(address, model.baseUrl);
  const [task] = await peer.tasks();
  const client = { api_key_var: "NAMED_BY_PEER", headers_from_env: { x: "NAMED_BY_PEER" }, headers: { y: "given" } };

  expect(outcomeOf(await peer.run(task, { client }))).toBe("ok");
  expect(model.requests[0]?.headers.authorization).toBe("Bearer sk-operator");
  expect(JSON.stringify(model.requests)).not.toMatch(/sk-private|given/);
  const elsewhere = await peer.run(task, { client: { ...client, base_url: other.baseUrl } });
  expect(elsewhere).toMatchObject(failure("HOST_REFUSED", /allowModels/));
  expect(other.requests).toEqual([]);
  expect(notices).toEqual(["HEADERS_NOT_SENT", "HOST_REFUSED"]);
});

test("sampling lies over the environment's, and each rollout has its own session id", async () => {
  const { model, peer, tasks } = await start({ samplingArgs: { max_tokens: 9, temperature: 0, seed: 1 } });
  const sampling = { temperature: 1, max_tokens: null, top_k: -1, cache_salt: "3" };
  await peer.run(tasks[1], { sampling });
  await peer.run(tasks[0], { sampling, client: { type: "eval" } });
  const [first, second, evaluated] = model.requests;
  expect(second?.body).toMatchObject({ ...sampling, max_tokens: 9, model: "m", return_token_ids: true });
  expect(second?.body).not.toHaveProperty("seed");
  expect(evaluated?.body).not.toHaveProperty("return_token_ids");
  expect(second?.headers["x-session-id"]).toBe(first?.headers["x-session-id"]);
  expect(evaluated?.headers["x-session-id"]).not.toBe(first?.headers["x-session-id"]);
});

test("a judge is the operator's, and its score is in the reward", async () => {
  const judge = await startModel();
  const { peer, tasks } = await start({ judged: true }, { models: { judge: judge.options } });
  const [trace] = (await peer.run(tasks[3])).deltas;
  expect(trace?.set).toMatchObject({ rewards: { reward: { score: 4.5, weight: 1 } }, metrics: { row: 3, judged: 3 } });
  expect(trace).toMatchObject({ extra_usage: [{ prompt_tokens: 10, completion_tokens: 5 }] });
});

test("whatever fails is a failed episode with no trace, and the rollouts beside it are scored", async () => {
  const picture = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
  const prompts = [
    "plain throw",
    "plain exit",
    "refused",
    "no ids",
    "slow",
    [{ role: "user", content: [picture] }],
    "a b",
  ];
  const { peer, tasks } = await start({ prompts }, {}, (request, response) => {
    if (request.last === "refused") return send(response, 400, { error: { message: "no such parameter" } });
    if (request.last === "slow") return never();
    return request.last === "no ids" ? "text" : withTokens(request);
  });
  const answers = await Promise.all(tasks.map((task, row) => peer.run({ ...task, timeout_ms: row === 4 ? 50 : null })));
  expect(answers.slice(0, -1)).toMatchObject([
    failure("REWARD_FAILED", /the scorer broke/),
    failure("WORKER_CRASHED"),
    failure("MODEL_ERROR", /no such parameter/),
    failure("MODEL_ERROR", /no token ids/),
    failure("TIMEOUT"),
    failure("UNSUPPORTED_TASK", /image/),
  ]);
  expect(answers.at(-1)?.head.ok).toBe(true);
  const evaluated = await peer.run(tasks[5], { client: { type: "eval" } });
  expect(evaluated.deltas[0]?.nodes[1]?.message).toEqual({ role: "user", content: [picture] });
});

test("an episode waits for a model server that answered an earlier one, and is now restarting", async () => {
  const { model, peer, tasks, notices } = await start();
  await peer.run(tasks[0]);
  await model.close();
  const run = peer.run(tasks[1]);
  await expect.poll(() => notices).toEqual(["MODEL_UNAVAILABLE"]);
  await model.restart();
  expect(outcomeOf(await run)).toBe("ok");
});

test("a malformed request is answered, and the host goes on", async () => {
  const { peer, tasks } = await start({}, { maxMessageBytes: 4096 });
  const [task] = tasks;
  const refused = await Promise.all([
    peer.send([]),
    peer.send(["run"]),
    peer.send(["health", Buffer.from([0x80]), "more"]),
    peer.send(["run", Buffer.from([0xdd, 0xff, 0xff, 0xff, 0xff])]),
    peer.ask("run_group", {}),
    peer.ask("run", null),
    peer.ask("cancel", {}),
    peer.ask("tasks", { split: "test", offset: 0 }),
    peer.run({ idx: 0, prompt: "of another taskset" }),
    peer.run({ ...task, system_prompt: "Cheat." }),
    peer.run(task, { client: { base_url: "not a URL" } }),
    peer.run(task, { sampling: { stop: "x".repeat(5000) } }),
  ]);
  for (const answer of refused)
    expect(answer).toMatchObject({
      success: false,
      error: expect.stringMatching(/^(PROTOCOL_ERROR|LIMIT_EXCEEDED): /),
    });
  expect(await peer.run({ ...task, row: 1 })).toMatchObject(failure("DATASET_MISMATCH"));
  expect(await peer.run({ ...task, row: 99 })).toMatchObject(failure("DATASET_MISMATCH"));
  expect(await peer.run(task, { sampling: { n: 2 } })).toMatchObject(failure("INVALID_OPTIONS", /"n"/));
  expect(outcomeOf(await peer.run(task))).toBe("ok");
});

test("a held-out source is listed and played only for evaluation, and a source's limit holds", async () => {
  const { open, opened } = gate();
  const { model, peer, tasks } = await start({ mixed: true }, {}, (request) => opened.then(() => withTokens(request)));
  expect(tasks.map(({ id }) => id)).toEqual(["seen/0", "seen/1", "seen/2"]);
  const forEvaluation = await peer.tasks("eval");
  expect(JSON.stringify(forEvaluation)).not.toContain("secret");
  const heldOut = forEvaluation.at(-1);
  const runs = Promise.all([...tasks, ...tasks].map((task) => peer.run(task)));
  expect(await peer.run(heldOut)).toMatchObject(failure("HOST_REFUSED", /"unseen" is held out/));
  expect(await peer.run(forEvaluation[0])).toMatchObject(failure("HOST_REFUSED", /"eval" split/));
  await expect.poll(() => model.load.now).toBe(2);
  open();
  expect((await runs).map(outcomeOf)).toEqual(Array(6).fill("ok"));
  expect(model.load.peak).toBe(2);
  expect(outcomeOf(await peer.run(heldOut, { client: { type: "eval" } }))).toBe("ok");
});

test("a cancel ends its own peer's run, running or waiting, and a run past the limit is refused", async () => {
  const { model, address, peer, tasks } = await start({}, { maxConcurrent: 1, maxQueued: 1 }, never);
  const runs = ["running", "waiting"].map((id) => peer.run(tasks[0], { id }));
  await expect.poll(() => model.requests.length).toBe(1);
  expect(await peer.run(tasks[0])).toMatchObject(failure("LIMIT_EXCEEDED", /maxQueued/));
  const stranger = openPeer(address, model.baseUrl);
  expect(await stranger.ask("cancel", { request_id: "running" })).toMatchObject({ success: true, cancelled: false });
  for (const request_id of ["waiting", "running"]) {
    expect(await peer.ask("cancel", { request_id })).toMatchObject({ success: true, cancelled: true });
  }
  for (const run of runs)
    expect(await run).toMatchObject({ success: false, error: expect.stringContaining("CANCELLED") });
  await expect.poll(() => model.requests.map(({ dropped }) => dropped)).toEqual([true]);
});

test("the runs of a peer that has left are cancelled", async () => {
  const gates = [gate(), gate(), gate(), gate()];
  const { model, peer, tasks, notices } = await start({ prompts: ["0", "1", "2", "3"] }, {}, async (request) => {
    await gates[Number(request.last)]?.opened;
    return withTokens(request);
  });
  for (const task of tasks) void peer.run(task);
  await expect.poll(() => model.requests.length).toBe(4);
  peer.close();
  // The host learns of it when an answer cannot be sent, and the first may go out before the connection has closed.
  const unopened = gates.slice(1);
  await expect.poll(() => unopened.pop()?.open() ?? notices, { interval: 500 }).toEqual(["PEER_LOST"]);
  await expect.poll(() => model.requests.find(({ last }) => last === "0")?.dropped).toBe(true);
});

test("on SIGTERM the command answers every run before it exits", LONGER_ON_RETRY, async () => {
  const { open, opened } = gate();
  const model = await startModel(({ last }) => (last === "stuck" ? never() : opened.then(() => "done")));
  const args = JSON.stringify({ prompts: ["finishes", "stuck", "waits"] });
  const flags = [
    "-a",
    args,
    "-w",
    "1",
    "-c",
    "2",
    "--drain-timeout",
    `${scaled(1500) / 1000}`,
    "--allow-model",
    model.baseUrl,
  ];
  const { child, output, done } = startCli(["serve", SUMS, "--prime-rl", "0", ...flags]);
  await expect.poll(() => output.stdout).toMatch(/^http:.*\ntcp:\/\/127\.0\.0\.1:\d+\n$/);
  const peer = openPeer(output.stdout.split("\n")[1] ?? "", model.baseUrl);
  const tasks = await peer.tasks();
  const runs = tasks.map((task) => peer.run(task, { client: { type: "eval" } }));
  await expect.poll(() => model.requests.length).toBe(2);
  child.kill("SIGTERM");
  await expect.poll(() => output.stderr).toContain("Draining");
  open();
  expect((await Promise.all(runs)).map(outcomeOf)).toEqual(["ok", "HOST_UNAVAILABLE", "HOST_UNAVAILABLE"]);
  expect((await done).status).toBe(0);
});
