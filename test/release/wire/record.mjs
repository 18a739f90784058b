// Records what the released clients and a released host say to each other, through a proxy on loopback.
// The recordings stand for programs that are already in use, so add to them, and never redo one to make a test pass.
//
//   node test/release/wire/record.mjs RELEASE_FOLDER PYTHON [NAME...]
//
// scripts/build-release.js prints the folder. PYTHON must have that folder's python/ installed.
// A recording's first line has the environment's arguments, and each later line has one event:
//   { socket, path }    The client opened a WebSocket.
//   { socket, client }  The client sent this: a frame in base64 (with its `op`, for the reader), or a message's text.
//   { socket, host }    The host sent this, decoded and masked.
//   { get, host }       The client asked for a path over HTTP, and got these controls.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { WebSocket, WebSocketServer } from "ws";
import { decodeFrame, FRAMES_PATH, frameSplitter, readHostFrame } from "./codec.mjs";
import { mask } from "./mask.mjs";
import { replyTo } from "./replies.mjs";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const [releaseFolder, python, ...onlyNames] = process.argv.slice(2);
const { EnvClient, EnvServer } = await import(pathToFileURL(resolve(releaseFolder, "dist/src/index.js")).href);

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** "busy-model" turns its first call away, and "stuck-model" never answers the second row. */
function createModelServer() {
  let turnedAway = false;
  return createServer(async (request, response) => {
    const { model, messages } = await json(request);
    const last = messages.at(-1).content;
    if (model === "stuck-model" && last === "Double 2") return;
    if (model === "busy-model" && !turnedAway) {
      turnedAway = true;
      response.writeHead(429, { "retry-after-ms": "1" }).end("{}");
      return;
    }
    const choice = { index: 0, message: { role: "assistant", content: replyTo(last) }, finish_reason: "stop" };
    const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ choices: [choice], usage }));
  });
}

function recordFrames(client, host, note) {
  const splitClient = frameSplitter();
  const splitHost = frameSplitter();
  client.on("message", (chunk) => {
    for (const frame of splitClient(chunk)) note({ op: decodeFrame(frame).op, client: frame.toString("base64") });
  });
  host.on("message", (chunk) => {
    const frames = splitHost(chunk).map(readHostFrame);
    for (const frame of frames.filter(({ op }) => op !== "beat")) note({ host: mask(frame) });
  });
}

function recordMessages(client, host, note) {
  client.on("message", (text) => note({ client: text.toString() }));
  host.on("message", (text) => note({ host: mask(JSON.parse(text)) }));
}

function createProxy(hostUrl, events) {
  const proxy = createServer(async (request, response) => {
    const body = await (await fetch(hostUrl + request.url)).json();
    events.push({ get: request.url, host: { controls: body.controls } });
    response.end(JSON.stringify(body));
  });
  const sockets = new WebSocketServer({ noServer: true });
  let socketCount = 0;
  proxy.on("upgrade", async (request, stream, head) => {
    const host = new WebSocket(hostUrl + request.url);
    await once(host, "open");
    sockets.handleUpgrade(request, stream, head, (client) => {
      const socket = socketCount++;
      const note = (event) => events.push({ socket, ...event });
      note({ path: request.url });
      const record = request.url === FRAMES_PATH ? recordFrames : recordMessages;
      record(client, host, note);
      client.on("message", (data, binary) => host.send(data, { binary }));
      host.on("message", (data, binary) => client.send(data, { binary }));
      client.on("close", () => host.close());
    });
  });
  return proxy;
}

const row = { question: "Double 1", answer: "2", example_id: 0 };
const modelAt = (baseUrl, model = "policy-model") => ({ client: { baseUrl }, model });
const ignoreRejection = (call) => call.catch(({ code }) => console.log(code));

const FRAMES_CONVERSATIONS = {
  async dataset(env) {
    await env.getDataset();
    await env.getDataset({ shuffleSeed: 7, numExamples: 2 });
  },
  evaluate: (env) => env.evaluate({ model: "baseline", numExamples: 2, rolloutsPerExample: 2, envSeed: 3 }),
  "run-group": (env, url) => env.runGroup([row, row], modelAt(url)),
  score: (env) => env.score([row, row, row], ["2", "5", "13"]),
  relayed: (env, url) => env.evaluate({ ...modelAt(url), samplingArgs: { temperature: 0.5 } }),
  judged: (env, url) =>
    env.evaluate({ ...modelAt(url), models: { judge: modelAt(url, "judge-model") }, numExamples: 1 }),
  replicas: (env, url) => env.runGroup([row, row], modelAt([url, `${url}/second`])),
  paced: (env, url) => env.evaluate({ ...modelAt(url), numExamples: 2, requestsPerMinute: 6000 }),
  adaptive: (env, url) => env.evaluate({ ...modelAt(url, "busy-model"), numExamples: 1, initialInflight: 2 }),
  cancel: (env, url) =>
    ignoreRejection(
      env.evaluate({ ...modelAt(url, "stuck-model"), numExamples: 2, signal: AbortSignal.timeout(2000) }),
    ),
};
const PYTHON_CONVERSATIONS = "dataset evaluate run-group score relayed judged paced cancel refusal feed session";

async function record(name, quiz, converse) {
  if (onlyNames.length > 0 && !onlyNames.includes(name)) return;
  const args = { judged: name.endsWith("judged") };
  const host = await EnvServer.start(quiz, args, { port: 0, numWorkers: 1 });
  const events = [{ args }];
  const proxy = createProxy(host.url, events);
  const model = createModelServer();
  try {
    await converse(await listen(proxy), `${await listen(model)}/v1`);
    writeFileSync(join(HERE, `${name}.jsonl`), events.map((event) => `${JSON.stringify(event)}\n`).join(""));
  } finally {
    proxy.close().closeAllConnections();
    model.close().closeAllConnections();
    await host.close();
  }
}

// Outside this repository, the quiz's import of "rollpool" finds the release that loads it.
const folder = mkdtempSync(join(tmpdir(), "rollpool-record-"));
const quiz = join(folder, "quiz.mjs");
copyFileSync(join(HERE, "quiz.mjs"), quiz);
try {
  for (const [name, converse] of Object.entries(FRAMES_CONVERSATIONS)) {
    await record(`frames-${name}`, quiz, async (hostUrl, modelUrl) => {
      const env = await EnvClient.connect(hostUrl);
      await converse(env, modelUrl);
      // The last frames of each side belong in the recording too.
      await sleep(200);
      await env.close();
    });
  }
  for (const name of PYTHON_CONVERSATIONS.split(" ")) {
    await record(`python-${name}`, quiz, (hostUrl, modelUrl) =>
      promisify(execFile)(python, ["-B", join(HERE, "conversations.py"), name, hostUrl, modelUrl]),
    );
  }
} finally {
  rmSync(folder, { recursive: true });
}
