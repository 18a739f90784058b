import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { NodeStreamableHTTPServerTransport } from "@modelcontextprotocol/node";
import { callMcpTool, loadEnvironment, ToolEnv } from "rollpool";
import { afterAll, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { column, never, patiently, refusal } from "../conformance/suite.js";
import { createServer } from "../fixtures/conformance/mcp-server.mjs";
import { savedRollouts } from "../store/support.js";
import { startHost } from "../support/backends.js";
import { runCli, runShell, startCli } from "../support/cli.js";
import { startModel, toolCall } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { answersOf, COUNTER, ROW_TOOLS, scripted, startScriptedPolicy } from "../support/tools.js";
import { buildWithout } from "../support/without-packages.js";

const EXAMPLE = fileURLToPath(new URL("../../examples/support/support.mjs", import.meta.url));
const env = await loadEnvironment(ROW_TOOLS);
afterAll(() => env.close());

async function play(moves: Parameters<typeof scripted>[0], servers: object, options = {}) {
  const policy = await startScriptedPolicy();
  return env.runRollout(scripted(moves, { servers }), { ...policy.options, ...options });
}

/** Each session has a counter of its own. The tool "die" drops every connection. */
async function startHttpServer() {
  const sessions = new Map<string, NodeStreamableHTTPServerTransport>();
  const http = createHttpServer(async (request, response) => {
    if (request.headers.authorization !== "Bearer open-sesame") return void response.writeHead(403).end("Who are you?");
    const known = sessions.get(String(request.headers["mcp-session-id"]));
    const transport =
      known ??
      new NodeStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        onsessionclosed: (id) => void sessions.delete(id),
      });
    const die = () => {
      // The reply's stream has begun by then.
      setTimeout(close, 100);
      return never();
    };
    if (!known) await createServer({ die }).connect(transport);
    await transport.handleRequest(request, response);
  });
  const close = () => http.close().closeAllConnections();
  onTestFinished(close);
  await once(http.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
  return { sessions, counter: { url, headers: { authorization: "Bearer open-sesame" } } };
}

test("a tool's own error, bad arguments and images go to the model, and other data is warned of", async () => {
  const result = await play([[["say_no"], ["add", { n: "one" }], ["draw"], ["sing"]]], { counter: COUNTER });
  expect(result).toMatchObject({ reward: 0, error: null, warnings: [{ code: "CONTENT_DROPPED", name: "sing" }] });
  expect(answersOf(result)).toEqual([
    "Error: not allowed",
    expect.stringMatching(/^Error: .*expected number/),
    expect.stringMatching(/^A dot\.\n/),
    "(Data of audio/wav, which cannot be shown.)",
    [expect.anything(), { type: "image_url", image_url: { url: expect.stringMatching(/^data:image\/gif;base64,/) } }],
  ]);
});

test("rollouts share a shared server, its death is an error, and the next rollout starts another", async () => {
  const servers = { counter: { ...COUNTER, shared: true, env: { SHOP_API_KEY: "very-secret-key" } } };
  const addOne = async () => (await play([[["add", { n: 1 }]]], servers)).reward;
  expect([await addOne(), await addOne()]).toEqual([1, 2]);
  expect(await play([[["die"]]], servers)).toMatchObject({
    reward: null,
    error: refusal(
      "TOOL_FAILED",
      /"counter" did not answer: its process ended.*out of memory, with the key \[redacted\]/,
    ),
  });
  expect(await addOne()).toBe(1);
});

test("over HTTP, each rollout has a session that ends with it, and a lost server is an error", async () => {
  const { counter, sessions } = await startHttpServer();
  const results = await Promise.all([1, 2].map((n) => play([[["add", { n }]]], { counter })));
  expect(column(results, "reward")).toEqual([1, 2]);
  expect(sessions.size).toBe(0);
  const errorOf = async (...given: Parameters<typeof play>) => (await play(...given)).error;
  expect(await errorOf([], { counter: { url: counter.url } })).toMatchObject(refusal("TOOL_FAILED", /Who are you/));
  expect(await errorOf([[["die"]]], { counter })).toMatchObject(refusal("TOOL_FAILED", /did not answer/));
  expect(await errorOf([], { counter })).toMatchObject(refusal("TOOL_FAILED", /could not be started.*ECONNREFUSED/));
});

test("two tools of one name are refused, and a prefix tells them apart", async () => {
  const { counter } = await startHttpServer();
  const clash = await play([], { counter, other: counter });
  expect(clash.error).toMatchObject(refusal("INVALID_ENV", /"other" has a second tool named "add"\. Give .* a prefix/));
  const calls = ["add", "other_add", "other_add"].map((name): [string, object] => [name, { n: 1 }]);
  expect(answersOf(await play([calls], { counter, other: { ...counter, prefix: "other_" } }))).toEqual(["1", "1", "2"]);
  const misspelt = await play([], { counter: { ...counter, tools: ["ad"] } });
  expect(misspelt.error?.message).toContain('has no tool "ad". Did you mean "add"?');
});

test("a program that is missing is an error, and bad options are refused with the environment", async () => {
  const { error } = await play([], { lost: { command: "no-such-mcp-server" } });
  expect(error).toMatchObject(refusal("TOOL_FAILED", /"lost" could not be started.*ENOENT/));
  expect(() => new ToolEnv({ mcpServers: { shop: { url: "ftp://127.0.0.1" } } })).toThrow(
    /"shop": url must be an http/,
  );
  expect(() => new ToolEnv({ mcpServers: { shop: { command: "x", arg: [] } } })).toThrow(/Did you mean "args"/);
  expect(() => new ToolEnv({})).toThrow(/tools must be an object of named tools/);
});

test("without the SDK, the message has the command", async () => {
  const cwd = buildWithout("@modelcontextprotocol");
  copyFileSync(EXAMPLE, join(cwd, "env.mjs"));
  const { status, stderr } = await runShell('"$1" dist/src/cli/main.js eval ./env.mjs -m baseline -w 0', [], { cwd });
  expect(status).toBe(2);
  expect(stderr).toContain("npm install @modelcontextprotocol/client@2");
});

const onLinux = test.runIf(process.platform === "linux");

/** A process that has ended, and has not yet been waited for, has no command. */
function isRunning(pid: string) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8") !== "";
  } catch {
    return false;
  }
}

onLinux("a server that never answers is ended when its rollout runs out of time", async () => {
  const file = join(scratchDir(), "pid");
  const silent = { command: "sh", args: ["-c", 'echo $$ > "$0"; exec sleep 600', file] };
  expect((await play([], { silent }, { timeoutMs: 1000 })).error?.code).toBe("TIMEOUT");
  await expect.poll(() => isRunning(readFileSync(file, "utf8").trim()), patiently).toBe(false);
});

onLinux.each([
  ["in process", ["-w", "0"]],
  ["on a pool", ["-w", "1"]],
])("no process is left when the command is killed %s", async (_, flags) => {
  const policy = await startModel(({ body }) => (body.messages.length === 1 ? toolCall("linger") : never()));
  const args = JSON.stringify({ rows: [{ question: "Go.", servers: { counter: COUNTER } }] });
  const { child } = startCli(["eval", ROW_TOOLS, "-a", args, "-b", policy.baseUrl, "-m", "m", ...flags]);
  await expect.poll(() => policy.requests.length, patiently).toBe(2);
  const pids = policy.requests[1].last.split(" ");
  expect(pids.map(isRunning)).toEqual([true, true]);
  child.kill("SIGKILL");
  await expect.poll(() => pids.map(isRunning), patiently).toEqual([false, false]);
});

test("a session lists its episode's tools, calls them, and talks to the host's simulated user", async () => {
  const [{ counter }, user] = [await startHttpServer(), await startModel(() => "bye")];
  const rows = [{ question: "Go.", own: "plus", servers: { counter: { ...counter, tools: ["add"] } } }];
  const host = await startHost(ROW_TOOLS, { rows, talks: true }, { numWorkers: 1, models: { user: user.options } });
  const socket = new WebSocket(`${host.url.replace("http", "ws")}/ws`);
  onTestFinished(() => socket.close());
  await once(socket, "open");
  async function send(type: string, data: object) {
    socket.send(JSON.stringify({ type, data }));
    return JSON.parse(String((await once(socket, "message"))[0])).data;
  }
  const tools = [{ name: "plus" }, { name: "add" }];
  expect(await send("step", { type: "list_tools" })).toMatchObject({ observation: { tools } });
  expect((await send("reset", {})).metadata.tools).toHaveLength(2);
  const called = await send("step", { type: "call_tool", tool_name: "add", arguments: { n: 5 } });
  expect(called).toMatchObject({ observation: { result: { data: "5" } }, done: false });
  expect(await send("step", { message: "Done." })).toMatchObject({
    observation: { text: "bye" },
    reward: 5,
    done: true,
  });

  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const listed = await fetch(`${host.url}/mcp`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });
  expect(await listed.json()).toMatchObject({ result: { tools } });
});

test("a person can play with a server's tools, and check passes", async () => {
  const { counter } = await startHttpServer();
  const rows = [{ question: "Go.", servers: { counter: { ...counter, tools: ["add"] } } }];
  const flags = [ROW_TOOLS, "-a", JSON.stringify({ rows })];
  const playing = startCli(["play", ...flags]);
  playing.child.stdin.end("/add 7\nDone.\n");
  expect((await playing.done).stdout).toMatch(/\/add: Adds\.[\s\S]*Reward: 7/);
  expect(await runCli(["check", ...flags])).toMatchObject({ status: 0 });
});

test("the example is scored on its database, and is replayed without asking its customer again", async () => {
  // This agent cancels whatever it is asked to.
  const agent = await startModel(({ body, last }) => {
    if (body.messages.length === 2) return "Which order?";
    return body.messages.at(-1)?.role === "tool" ? "Cancelled." : toolCall("cancel_order", { id: Number(last) });
  });
  const customer = await startModel(({ body, last }) =>
    last === "Which order?" ? /\d+/.exec(body.messages[0].content)?.[0] : `${randomUUID()} [GOODBYE]`,
  );
  const [runDir, replayed] = [scratchDir(), join(scratchDir(), "new")];
  const models = { customer: customer.options };
  await using example = await loadEnvironment(EXAMPLE);
  const { rollouts } = await example.evaluate({ ...agent.options, models, runDir });
  expect(column(rollouts, "reward")).toEqual([1, 0]);
  expect(rollouts[1].reasons).toEqual({ database: "Cancelled [23], and expected []." });

  const rescore = ["rescore", runDir, "-w", "0", "--models", JSON.stringify(models)];
  expect(await runCli(rescore)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/MCP server "shop".*--replay/s),
  });
  expect(await runCli([...rescore, "--replay", "--run-dir", replayed])).toMatchObject({ status: 0 });
  const again = await savedRollouts(replayed);
  expect(column(again, "reward")).toEqual([1, 0]);
  expect(column(again, "other_calls")).toEqual(column(rollouts, "other_calls"));
  expect(customer.requests).toHaveLength(4);
});

test("a reward gets the text of a resource that a tool returns", async () => {
  const server = `
    const results = {
      initialize: { protocolVersion: "2024-11-05", capabilities: { tools: {} }, serverInfo: { name: "a", version: "1" } },
      "tools/list": { tools: [{ name: "read", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "resource", resource: { uri: "notes://1", text: "Refunded." } }] },
    };
    require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
      const { id, method } = JSON.parse(line);
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] }));
    });`;
  await using notes = await loadEnvironment(
    new ToolEnv({
      mcpServers: { notes: { command: process.execPath, args: ["-e", server] } },
      rubric: { noted: async (context) => (await callMcpTool(context, "notes", "read")) === "Refunded." },
    }),
  );
  expect((await notes.score([{ question: "Refund it." }], ["Done."])).rollouts).toMatchObject([{ reward: 1 }]);
});
