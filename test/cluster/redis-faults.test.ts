import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createConnection, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { inspect } from "node:util";
import { Redis } from "ioredis";
import { expect, onTestFinished, type TestContext, test, vi } from "vitest";
import { ClusterNode } from "../../dist/src/serve/node/cluster-node.js";
import { gate, refusal, SCRIPTED } from "../conformance/suite.js";
import { connect } from "../support/backends.js";
import { runCli, startCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { needsProgram } from "../support/needs.js";
import { needsRedis, startRedis } from "../support/redis.js";
import { scratchDir } from "../support/scratch.js";

const PASSWORD = "hunter22";
const urlAt = (port: number, user = "") => `redis://${user}:${PASSWORD}@127.0.0.1:${port}`;

async function redisWith(context: TestContext, ...settings: string[]) {
  needsRedis(context);
  const { port, stop } = await startRedis(undefined, ["--requirepass", PASSWORD, "--dir", scratchDir(), ...settings]);
  const admin = new Redis(urlAt(port));
  onTestFinished(async () => {
    admin.disconnect();
    await stop();
  });
  return { port, url: urlAt(port), admin };
}

async function startNode(redis: string) {
  const node = await ClusterNode.start(SCRIPTED, {}, { redis, queue: "q", numWorkers: 1, drainTimeoutMs: 0 });
  onTestFinished(() => node.close());
  return node;
}

async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** Joins a socket to a Redis. `edit` must keep the length of what Redis says. */
function forward(socket: Socket, port: number, edit = (text: string) => text) {
  const upstream = createConnection(port, "127.0.0.1");
  socket.pipe(upstream);
  upstream.on("data", (data) => socket.write(edit(data.toString("latin1")), "latin1"));
  socket.on("error", () => {}).on("close", () => upstream.destroy());
  upstream.on("error", () => {}).on("close", () => socket.destroy());
}

async function expectBothRefused(url: string, code: string, message: RegExp) {
  for (const start of [() => connect(url, { queue: "q" }), () => startNode(url)]) {
    const error = await start().catch((thrown) => thrown);
    expect(error).toMatchObject(refusal(code, message));
    expect(inspect(error, { depth: 9 })).not.toContain(PASSWORD);
  }
}

test.for([
  ["is full", ["--maxmemory", "1"], "HOST_UNAVAILABLE", /is full.*maxmemory/],
  ["is a Redis Cluster", ["--cluster-enabled", "yes"], "HOST_REFUSED", /Redis Cluster, which is not supported/],
] as const)("a Redis that %s is named to callers and nodes", async ([, settings, code, message], context) => {
  // A cluster's second port must be in range, and by default it is 10,000 above the first.
  const spare = createServer();
  const busPort = await listen(spare);
  await once(spare.close(), "close");
  const { url } = await redisWith(context, ...settings, "--cluster-port", String(busPort));
  await expectBothRefused(url, code, message);
});

test("a replica is named", async (context) => {
  const primary = await redisWith(context);
  const { url } = await redisWith(context, "--replicaof", "127.0.0.1", String(primary.port));
  await expectBothRefused(url, "HOST_UNAVAILABLE", /read-only replica/);
});

test("a Redis older than 6.2 is named", async (context) => {
  const { port } = await redisWith(context);
  const asOld = (text: string) => text.replace(/redis_version:\d\.\d/, "redis_version:6.0");
  const proxyPort = await listen(createServer((socket) => forward(socket, port, asOld)));
  await expectBothRefused(urlAt(proxyPort), "HOST_REFUSED", /version 6\.0\.\d+, and 6\.2 or later is needed/);
});

test("an ACL without the keys or scripts is named, and so is a wrong password", async (context) => {
  const { port, admin } = await redisWith(context);
  await admin.call("ACL", "SETUSER", "keyless", "on", `>${PASSWORD}`, "~other:*", "&*", "+@all");
  await admin.call("ACL", "SETUSER", "scriptless", "on", `>${PASSWORD}`, "~*", "&*", "+@all", "-@scripting");
  await expectBothRefused(urlAt(port, "keyless"), "HOST_REFUSED", /ACL.*key.*~rollpool:\*/);
  await expectBothRefused(urlAt(port, "scriptless"), "HOST_REFUSED", /ACL.*'eval'/);
  await expectBothRefused(urlAt(port, "nobody"), "HOST_UNAVAILABLE", /WRONGPASS/);
});

test.for([`${PASSWORD}%`, `1/${PASSWORD}`, `1#${PASSWORD}`])("the password %s must be encoded", async (password) => {
  await expectBothRefused(`redis://localhost:${password}@127.0.0.1:1`, "INVALID_OPTIONS", /percent-encoded/);
});

test("an ACL without channels stops a node, and a caller is warned of it and of eviction", async (context) => {
  const { port, url, admin } = await redisWith(context, "--maxmemory-policy", "allkeys-lru");
  await admin.call("ACL", "SETUSER", "mute", "on", `>${PASSWORD}`, "~rollpool:*", "resetchannels", "+@all");
  const mute = urlAt(port, "mute");
  const { status, stderr } = await runCli(["node", SCRIPTED, "--queue", "q"], { env: { ROLLPOOL_REDIS_URL: mute } });
  expect(status).toBe(2);
  expect(stderr).toMatch(/^error: Redis at \S+ has an ACL that denies this user the channel .*&rollpool:\*.*\n$/);
  await expect(connect(mute, { queue: "q", reconnectTimeoutMs: 1 })).rejects.toMatchObject(
    refusal("NO_NODES", /denies this user the channel/),
  );

  const printed = vi.spyOn(console, "warn");
  onTestFinished(() => printed.mockRestore());
  await startNode(url);
  const notices: string[] = [];
  const caller = (await connect(mute, { queue: "q" })).on("notice", ({ message }) => notices.push(message));
  expect((await caller.evaluate({ model: "baseline" })).rollouts).toHaveLength(12);
  expect(notices).toEqual([expect.stringContaining("allkeys-lru"), expect.stringContaining("the channel")]);
  expect(printed).not.toHaveBeenCalled();
});

test("a Redis that fills during a run is named, and what was paid for meanwhile is kept", async (context) => {
  const { url, admin } = await redisWith(context);
  const node = await startNode(url);
  const { open, opened } = gate();
  const model = await startModel(({ last }) => opened.then(() => last));
  const heard = { node: "", caller: "" };
  node.pool.events.on("notice", ({ message }) => (heard.node += message));
  const caller = (await connect(url, { queue: "q" })).on("notice", ({ message }) => (heard.caller += message));
  const impatient = await connect(url, { queue: "q", reconnectTimeoutMs: 1 });
  const run = caller.evaluate(model.options);
  await expect.poll(() => model.requests.length).toBe(12);
  await admin.config("SET", "maxmemory", "1");
  open();
  await expect(impatient.evaluate(model.options)).rejects.toMatchObject(refusal("HOST_UNAVAILABLE", /is full/));
  await expect.poll(() => heard.node).toMatch(/is full.*Waiting/);
  await expect.poll(() => heard.caller).toMatch(/is full.*Waiting/);
  await admin.config("SET", "maxmemory", "0");
  expect((await run).metadata).toMatchObject({ num_rollouts: 12, num_errors: 0 });
  expect(model.requests).toHaveLength(12);
});

test("rediss:// in either case is TLS with the host's name, on every connection", async (context) => {
  const { port } = await redisWith(context);
  const pemFile = join(scratchDir(), "localhost.pem");
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ");
  const openssl = needsProgram(context, "openssl", ["version"]);
  execFileSync(openssl, [...request, "-keyout", pemFile, "-out", pemFile], { stdio: "pipe" });
  const pem = readFileSync(pemFile);
  const names = new Set<unknown>();
  const tlsPort = await listen(
    createTlsServer({ key: pem, cert: pem }, (socket) => {
      names.add(socket.servername);
      forward(socket, port);
    }),
  );
  const address = `:${PASSWORD}@localhost:${tlsPort}`;
  await expectBothRefused(`RediSS://${address}`, "HOST_UNAVAILABLE", /self.signed certificate/);
  names.clear();

  const trusting = { env: { NODE_EXTRA_CA_CERTS: pemFile } };
  startCli(["node", SCRIPTED, "--redis", `REDISS://${address}`, "--queue", "q", "-w", "1"], trusting);
  const flags = ["--connect", `rediss://${address}`, "--queue", "q", "-m", "baseline", "--json"];
  const { stdout } = await runCli(["eval", ...flags], trusting);
  expect(JSON.parse(stdout)).toMatchObject({ num_rollouts: 12, num_errors: 0 });
  expect([...names]).toEqual(["localhost"]);
});

test.for(["WSS", "HTTPS"])("a host's address with %s:// begins with TLS, and names the host", async (scheme) => {
  const hellos: Buffer[] = [];
  const port = await listen(createServer((socket) => socket.once("data", (data) => hellos.push(data) && socket.end())));
  await expect(connect(`${scheme}://localhost:${port}`, { token: PASSWORD })).rejects.toThrow(/cannot be reached/);
  const TLS_HANDSHAKE = 22;
  expect(hellos[0]?.[0]).toBe(TLS_HANDSHAKE);
  expect(hellos[0]?.includes("localhost")).toBe(true);
});
