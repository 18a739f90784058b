// Has a built release write a small project of stored data. README.md says how to use this.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const [release, target] = process.argv.slice(2).map((path) => resolve(path));
if (!target || existsSync(target)) throw new Error("Give a built release, and a folder that does not exist yet.");

const WORDS = ["ant", "bee", "café", "doe"];
const ROWS = WORDS.map((word, index) => ({ question: word, answer: index % 2 === 0 ? word : "other" }));
const SOURCES = {
  "rows.jsonl": ROWS.map((row) => `${JSON.stringify(row)}\n`).join(""),
  "score.mjs": "export const matches = ({ text, answer }) => text === answer;\n",
  "words.mjs": `import { fileURLToPath } from "node:url";
import { readDataset, SingleTurnEnv } from "rollpool";
import { matches } from "./score.mjs";

const rows = fileURLToPath(new URL("./rows.jsonl", import.meta.url));

export default () => new SingleTurnEnv({ dataset: () => readDataset(rows), rubric: { matches } });
`,
  "own.toml": 'model = "echo"\nhelpers = ["./rows.jsonl"]\n\n[sources.words]\nenv = "./words.mjs"\n',
  "built-in.toml": 'model = "echo"\n\n[sources.qa]\nenv = "qa"\nargs = { dataset = "./rows.jsonl" }\n',
};

const echo = ({ messages }) => ({
  choices: [{ message: { role: "assistant", content: messages.at(-1).content }, finish_reason: "stop" }],
  usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 },
});

let repliesLeft = Number.POSITIVE_INFINITY;
const server = createServer(async (request, response) => {
  const body = await json(request);
  if (repliesLeft === 0) return;
  repliesLeft -= 1;
  response.setHeader("content-type", "application/json").end(JSON.stringify(echo(body)));
});

function start(args) {
  const { bin } = JSON.parse(readFileSync(join(release, "package.json"), "utf8"));
  const options = { stdio: ["ignore", "ignore", "inherit"], env: {} };
  return spawn(process.execPath, [join(release, bin.rollpool), ...args], options);
}

async function finish(args) {
  const [status] = await once(start(args), "close");
  if (status !== 0) throw new Error(`rollpool ${args.join(" ")} ended with status ${status}.`);
}

function runFlags(dir) {
  return ["-b", `http://127.0.0.1:${server.address().port}/v1`, "-w", "1", "-c", "1", "--run-dir", dir];
}

/** Kills the command once it has saved two of the four rows. The server never answers the third. */
async function killHalfway(rollpool, args, dir) {
  repliesLeft = 2;
  const child = start([...args, ...runFlags(dir)]);
  while ((await countSaved(rollpool, dir)) < 2) {
    if (child.exitCode !== null) throw new Error(`rollpool ${args.join(" ")} ended too early.`);
    await sleep(100);
  }
  child.kill("SIGKILL");
  await once(child, "close");
}

async function countSaved({ loadRun }, dir) {
  if (!existsSync(join(dir, "journal.jsonl"))) return 0;
  let count = 0;
  for await (const _ of await loadRun(dir)) count += 1;
  return count;
}

async function writeCacheAndFeed({ loadEnvironment }) {
  const client = { baseURL: "https://model.invalid/v1", chat: { completions: { create: async (body) => echo(body) } } };
  const env = await loadEnvironment("./words.mjs");
  await env.evaluate({
    client,
    model: "echo",
    rolloutsPerExample: 2,
    samplingArgs: { temperature: 0.5 },
    cache: "cache",
  });

  const options = { model: "echo", batchSize: 2, rolloutsPerExample: 2, maxConcurrent: 2, shuffleSeed: 7 };
  const first = env.batches({ ...options, client });
  let position;
  for await (const _ of first) {
    position = first.position;
    break;
  }
  const following = [];
  for await (const { index, rollouts } of env.batches({ ...options, client, position })) {
    following.push({ index, rollouts: rollouts.map(({ example_id, seed }) => ({ example_id, seed })) });
    if (following.length === 6) break;
  }
  writeFileSync("feed.json", `${JSON.stringify({ options, position, following })}\n`);
  await env.close();
}

const project = realpathSync(mkdtempSync(join(tmpdir(), "rollpool-project-")));
process.chdir(project);
for (const [name, text] of Object.entries(SOURCES)) writeFileSync(name, text);
await once(server.listen(0, "127.0.0.1"), "listening");
const rollpool = await import(pathToFileURL(join(release, "dist/src/index.js")).href);

await finish(["freeze", "own.toml"]);
await finish(["freeze", "built-in.toml"]);
await finish(["run", "own.frozen.json", ...runFlags("runs/finished")]);
await killHalfway(rollpool, ["eval", "./words.mjs", "-m", "echo"], "runs/killed");
await killHalfway(rollpool, ["run", "own.frozen.json"], "runs/killed-plan");
await killHalfway(rollpool, ["eval", "qa", "-a", '{"dataset":"./rows.jsonl"}', "-m", "echo"], "runs/killed-built-in");
await writeCacheAndFeed(rollpool);
server.close().closeAllConnections();

// The tests tell whether the built-in has changed by this, and not by a hash that rollpool computes.
const builtIn = readFileSync(join(release, "dist/src/catalog/qa/index.js"));
writeFileSync("qa.sha256", createHash("sha256").update(builtIn).digest("hex"));

// A finished run notes where it was saved, and a lock names its machine. Neither belongs in a repository.
const metadata = "runs/finished/metadata.json";
writeFileSync(metadata, readFileSync(metadata, "utf8").replaceAll(project, "/project"));
mkdirSync(dirname(target), { recursive: true });
cpSync(project, target, { recursive: true, filter: (path) => !/lock[^/\\]*$/.test(path) });
process.chdir(tmpdir());
rmSync(project, { recursive: true });
