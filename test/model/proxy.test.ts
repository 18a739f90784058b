import dns from "node:dns";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { inspect } from "node:util";
import { readDataset } from "rollpool";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Abort } from "../../dist/src/core/abort.js";
import { cancelled } from "../../dist/src/core/errors.js";
import { limitsSchema } from "../../dist/src/core/limits.js";
import { Connections } from "../../dist/src/model/connections.js";
import { startServer, useCache } from "../dataset/hub-server.js";
import { all, failure, jsonl } from "../dataset/support.js";
import { CLI } from "../support/cli.js";
import { completion, startModel } from "../support/model-server.js";
import { needsProgram } from "../support/needs.js";
import { checkout, runProgram, succeed } from "../support/program.js";
import { startProxy, useProxyVariables } from "../support/proxy.js";
import { scratchDir } from "../support/scratch.js";

const rows = [{ question: "a", answer: "7" }];
const portOf = (url: string) => new URL(url).port;
const startFiles = () => startServer((_request, reply) => reply.end(jsonl(rows)));

/** The names that this process has looked up. Each is answered with loopback, so no lookup leaves the machine. */
let lookedUp: string[];
const realLookup = dns.lookup;
beforeEach(() => {
  lookedUp = [];
  const lookup = (name: string, options: dns.LookupOptions, done: (...answer: unknown[]) => void) => {
    // A server that starts to listen asks for its own address.
    if (name === "127.0.0.1") return realLookup(name, options, done);
    lookedUp.push(name);
    const answer = options.all ? [[{ address: "127.0.0.1", family: 4 }]] : ["127.0.0.1", 4];
    process.nextTick(done, null, ...answer);
  };
  const spy = vi.spyOn(dns, "lookup").mockImplementation(lookup as typeof dns.lookup);
  useCache();
  return () => spy.mockRestore();
});

function openConnections() {
  const connections = new Connections(limitsSchema.parse({}));
  onTestFinished(() => connections.close());
  return (origin: string, abort = new Abort()) =>
    connections.post(
      { origin, path: "/v1", headers: ["a", "b"] },
      { body: '{"messages": []}', abort, onBytes: undefined },
    );
}

describe("a model call", () => {
  test.each(["HTTP_PROXY", "http_proxy"])("goes through %s, on one connection, with its password", async (name) => {
    const model = await startServer((_request, reply) => reply.end("hi"));
    const proxy = await startProxy({ "model.test": portOf(model.url) }, "me:p@ss");
    useProxyVariables({ [name]: `me:p%40ss@${proxy.host}` });
    const post = openConnections();
    expect(await post("http://model.test")).toMatchObject({ status: 200, body: "hi" });
    expect(await post("http://model.test")).toMatchObject({ status: 200, body: "hi" });
    expect(proxy.seen).toEqual(["POST http://model.test/v1", "POST http://model.test/v1"]);
    expect(model.requests[0]?.headers).toMatchObject({ host: "model.test", a: "b" });
    expect(lookedUp).toEqual([]);
  });

  test.each([
    ["127.0.0.1", {}],
    ["localhost", {}],
    ["model.test", { NO_PROXY: "other.test, model.test" }],
    ["a.model.test", { no_proxy: ".model.test" }],
    ["model.test", { NO_PROXY: "*" }],
    ["model.test", { HTTP_PROXY: "" }],
  ])("to %s goes direct with %j, and its failure is not the proxy's", async (host, variables) => {
    const model = await startServer((_request, reply) => reply.end("hi"));
    const proxy = await startProxy({});
    useProxyVariables({ HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, ...variables });
    const post = openConnections();
    const origin = `http://${host}:${portOf(model.url)}`;
    expect(await post(origin)).toMatchObject({ body: "hi" });
    model.stop();
    expect(await post(origin)).toMatchObject({ code: "ECONNREFUSED", message: expect.not.stringContaining("proxy") });
    expect(proxy.seen).toEqual([]);
  });

  test("that is cancelled hangs up through the proxy", async () => {
    const model = await startModel(() => undefined);
    useProxyVariables({ HTTP_PROXY: (await startProxy({ "model.test": portOf(model.baseUrl) })).url });
    const abort = new Abort();
    const call = openConnections()("http://model.test", abort);
    await expect.poll(() => model.requests).toHaveLength(1);
    abort.abort(cancelled());
    await expect(call).rejects.toMatchObject({ code: "CANCELLED" });
    await expect.poll(() => model.requests[0]?.dropped).toBe(true);
  });
});

describe.each([
  ["a model call", (origin: string) => openConnections()(origin)],
  ["a download", (origin: string) => all(readDataset(origin)).catch((thrown) => thrown)],
])("%s that fails", (_name, send) => {
  test.each([
    ["https://model.test", "me:other", "refused the connection with status 407"],
    ["http://model.test", "me:other", "refused the connection with status 407"],
    ["https://model.test", undefined, "refused the connection with status 403"],
  ])("to %s names the proxy that refuses, and not its password (%#)", async (origin, credentials, words) => {
    const proxy = await startProxy({}, credentials);
    useProxyVariables({ HTTP_PROXY: `http://me:hidden@${proxy.host}` });
    const outcome = await send(origin);
    expect(outcome.message).toContain(`the proxy ${proxy.url} (HTTP_PROXY) ${words}`);
    expect(inspect(outcome, { depth: 9 })).not.toContain("hidden");
    expect(lookedUp).toEqual([]);
  });

  test("names a proxy that is not listening", async () => {
    const proxy = await startProxy({});
    proxy.stop();
    useProxyVariables({ https_proxy: proxy.url });
    expect((await send("https://model.test")).message).toContain(`through the proxy ${proxy.url} (https_proxy)`);
  });
});

test.each(["http://me:hidden#1@proxy.test", "http://me:1/hidden@proxy.test", "ftp://me:hidden@proxy.test"])(
  "the proxy %s is refused without being quoted",
  async (value) => {
    useProxyVariables({ HTTPS_PROXY: value });
    const outcome = await openConnections()("https://model.test");
    expect(outcome).toMatchObject({ message: expect.stringContaining("HTTPS_PROXY is not a proxy's URL") });
    expect(inspect(outcome)).not.toContain("hidden");
  },
);

describe("a download", () => {
  test("chooses the proxy at each redirect, and keeps a password to its origin", async () => {
    const files = await startFiles();
    const local = await startServer((_request, reply) => reply.writeHead(302, { location: "http://b.test/" }).end());
    const first = await startServer((_request, reply) => reply.writeHead(302, { location: local.url }).end());
    const proxy = await startProxy({ "a.test": portOf(first.url), "b.test": portOf(files.url) });
    useProxyVariables({ HTTP_PROXY: proxy.url });
    expect(await all(readDataset("http://me:secret@a.test/"))).toEqual(rows);
    expect(proxy.seen).toEqual(["GET http://a.test/", "GET http://b.test/"]);
    const sent = [first, local, files].map(({ requests }) => requests[0]?.headers.authorization);
    expect(sent).toEqual([`Basic ${btoa("me:secret")}`, undefined, undefined]);
    expect(lookedUp).toEqual([]);
  });

  test("from a host in NO_PROXY goes direct", async () => {
    const files = await startFiles();
    const proxy = await startProxy({});
    useProxyVariables({ HTTP_PROXY: proxy.url, NO_PROXY: "files.test" });
    expect(await all(readDataset(`http://files.test:${portOf(files.url)}`))).toEqual(rows);
    expect(proxy.seen).toEqual([]);
  });

  test("uses a fetch that the program has put in place", async () => {
    useProxyVariables({ HTTP_PROXY: (await startProxy({})).url });
    vi.stubGlobal("fetch", async (url: URL) => new Response(jsonl(rows), { status: url.pathname === "/" ? 200 : 404 }));
    onTestFinished(() => void vi.unstubAllGlobals());
    expect(await all(readDataset("http://files.test"))).toEqual(rows);
    await expect(all(readDataset("http://files.test/no"))).rejects.toMatchObject(failure("files.test answered"));
  });

  test("leaves the global dispatcher alone, and uses one that the program installs", async () => {
    const files = await startFiles();
    const named = await startProxy({ "files.test": portOf(files.url) });
    const own = await startProxy({ "files.test": portOf(files.url) });
    useProxyVariables({ HTTP_PROXY: named.url });
    const script = `import { readDataset } from "rollpool";
      for await (const row of readDataset("http://files.test/1"));
      const { Agent, getGlobalDispatcher, ProxyAgent, setGlobalDispatcher } = await import("undici");
      console.log(getGlobalDispatcher() instanceof Agent);
      setGlobalDispatcher(new ProxyAgent({ uri: "${own.url}", proxyTunnel: true }));
      for await (const row of readDataset("http://files.test/2"));
      await getGlobalDispatcher().destroy();`;
    const { stdout } = await succeed(checkout, [process.execPath, "--input-type=module", "-e", script], process.env);
    expect(stdout).toBe("false\n");
    expect(named.seen).toEqual(["GET http://files.test/1"]);
    expect(own.seen).toEqual(["CONNECT files.test:80"]);
  });
});

test("the command reads its rows and calls its model over https, through tunnels", async (context) => {
  const openssl = needsProgram(context, "openssl", ["version"]);
  const dir = scratchDir();
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=secure.test";
  await succeed(dir, [openssl, ...request.split(" "), "-addext", "subjectAltName=DNS:secure.test"]);
  const pair = { key: readFileSync(join(dir, "key.pem")), cert: readFileSync(join(dir, "cert.pem")) };
  const server = createServer(pair, ({ method }, reply) => {
    reply.end(method === "GET" ? jsonl(rows) : JSON.stringify(completion("7")));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const proxy = await startProxy({ "secure.test": (server.address() as AddressInfo).port }, "me:hidden");
  const args = JSON.stringify({ dataset: "https://secure.test/rows.jsonl" });
  const run = (password: string) => {
    useProxyVariables({ HTTPS_PROXY: `http://me:${password}@${proxy.host}` });
    const flags = ["-a", args, "-r", "1", "-b", "https://secure.test/v1", "-m", "m"];
    const env = { ...process.env, OPENAI_API_KEY: "", NODE_EXTRA_CA_CERTS: join(dir, "cert.pem") };
    return runProgram(dir, [process.execPath, CLI, "eval", "gsm8k", ...flags], env);
  };

  expect(await run("hidden")).toMatchObject({ status: 0 });
  expect(proxy.seen).toEqual(["CONNECT secure.test:443", "CONNECT secure.test:443"]);
  const refused = await run("hidden-and-wrong");
  expect(refused.stderr).toContain(`the proxy ${proxy.url} (HTTPS_PROXY) refused the connection with status 407`);
  expect(refused.stderr + refused.stdout).not.toContain("hidden");
});
