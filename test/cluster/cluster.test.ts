import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { baseline, column, gate, never, refusal, SCRIPTED } from "../conformance/suite.js";
import { connect } from "../support/backends.js";
import { runShell, startCli } from "../support/cli.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { startModel } from "../support/model-server.js";
import { checkout, writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { buildWithout } from "../support/without-packages.js";
import { startCluster } from "./nodes.js";

test("a caller says what it waits for, and nodes join and leave during its run", LONGER_ON_RETRY, async (context) => {
  const [cluster, { open, opened }] = [await startCluster(context), gate()];
  await expect(cluster.caller({ reconnectTimeoutMs: scaled(100) })).rejects.toMatchObject(
    refusal("NO_NODES", /queue "q". Start one with rollpool node/),
  );
  const model = await startModel(({ last }) => opened.then(() => last));
  const run = startCli(["eval", "--connect", cluster.url, "--queue", "q", "-m", "m", "-b", model.baseUrl, "--json"]);
  await expect.poll(() => run.output.stderr).toMatch(/No node serves the queue "q".*Waiting/);
  const first = await cluster.node("one", SCRIPTED, {}, "--max-groups", "4", "--drain-timeout", "0");
  await expect.poll(() => model.requests.length).toBe(4);
  first.child.kill("SIGTERM");
  expect((await first.done).status).toBe(0);
  await expect.poll(() => run.output.stderr.match(/No node serves/g)).toHaveLength(2);
  await cluster.node("two", SCRIPTED);
  open();
  expect(JSON.parse((await run.done).stdout)).toMatchObject({ num_rollouts: 12, num_errors: 0, avg_reward: 0.5 });
});

test("a node with other code, arguments or data is refused by name, and the run goes on", async (context) => {
  const [cluster, dir] = [await startCluster(context), scratchDir()];
  const env = (name: string, question: string, comment = "") => {
    mkdirSync(join(dir, name));
    const rows = Array.from({ length: 30 }, (_, at) => JSON.stringify({ question: at === 29 ? question : `q${at}` }));
    writeFileSync(join(dir, name, "rows.jsonl"), rows.join("\n"));
    const dataset = 'readDataset(new URL("rows.jsonl", import.meta.url))';
    writeFileSync(
      join(dir, name, "env.ts"),
      `import { readDataset, SingleTurnEnv } from "rollpool";\nexport default () => new SingleTurnEnv({ dataset: () => ${dataset} });${comment}`,
    );
    return join(dir, name, "env.ts");
  };
  const [right, wrong] = [env("right", "last"), env("wrong", "changed")];
  const { open, opened } = gate();
  const model = await startModel(({ last }) => opened.then(() => last));
  await cluster.node("good", right, {}, "--max-groups", "2");
  const early = await cluster.node("early", wrong);
  early.child.kill("SIGSTOP");
  const [caller, notices] = [await cluster.caller(), [] as string[]];
  const run = caller.on("notice", ({ message }) => notices.push(message)).evaluate(model.options);
  await expect.poll(() => model.requests.length).toBe(2);
  early.child.kill("SIGCONT");
  const refused = [
    early,
    cluster.launch("late", wrong),
    cluster.launch("code", env("code", "last", "//")),
    cluster.launch("args", right, { a: 1 }),
  ];
  const ends = await Promise.all(refused.map(({ done }) => done));
  expect(column(ends, "status")).toEqual([2, 2, 2, 2]);
  expect(column(ends, "stderr")).toEqual(
    ['"early" has other data', '"late" has other data', '"code" has other code', '"args" has other arguments'].map(
      (what) => expect.stringContaining(`${what} than "good"`),
    ),
  );
  open();
  expect((await run).rollouts.at(-1)?.prompt).toMatchObject([{ content: "last" }]);
  expect(notices).toContainEqual(expect.stringContaining('"early" has other data'));
});

test.for(["env.ts", "plan.toml"])("nodes of %s must agree on the files that it imports", async (entry, context) => {
  const cluster = await startCluster(context);
  const copy = (reward: number) => {
    const dir = scratchDir();
    writeFiles(dir, {
      "plan.toml": '[sources.one]\nenv = "./env.ts"\n',
      "env.ts": `import { SingleTurnEnv } from "rollpool";
        import { reward } from "./reward.js";
        export default () => new SingleTurnEnv({ dataset: [{ question: "q" }], rubric: { reward } });`,
      "reward.ts": `export const reward = () => ${reward};`,
    });
    return join(dir, entry);
  };
  await cluster.node("first", copy(1));
  await cluster.node("alike", copy(1));
  const { status, stderr } = await cluster.launch("edited", copy(0)).done;
  expect(stderr).toContain('"edited" has other code than "first"');
  expect(status).toBe(2);
});

test("no key reaches Redis, a node uses its operator's, and a dead caller leaves only keys that expire", async (context) => {
  const [cluster, allowed, other] = [await startCluster(context), await startModel(), await startModel(never)];
  const [redis, commands] = [cluster.inspect(), [] as string[]];
  const monitor = await redis.monitor();
  context.onTestFinished(() => monitor.disconnect());
  monitor.on("monitor", (_, args) => commands.push(args.join(" ")));
  const node = await cluster.node(
    "one",
    SCRIPTED,
    { apiKey: "argument-key" },
    "--max-groups",
    "2",
    "--allow-model",
    `${allowed.baseUrl}=NODE_KEY`,
  );
  await (await cluster.caller()).evaluate({ model: "m", client: { baseUrl: allowed.baseUrl, apiKey: "caller-key" } });
  const run = startCli(["eval", "--connect", cluster.url, "--queue", "q", "-m", "m", "-b", other.baseUrl], {
    env: { OPENAI_API_KEY: "caller-key" },
  });
  await expect.poll(() => other.requests.length).toBe(2);
  expect([allowed, other].map(({ requests }) => requests[0].headers.authorization)).toEqual([
    "Bearer operator-key",
    "Bearer caller-key",
  ]);
  run.child.kill("SIGKILL");
  const lasting = async () => {
    const keys = await redis.keys("*");
    const lives = await Promise.all(keys.map((key) => redis.pttl(key)));
    return [keys.length > 10, keys.filter((_, at) => lives[at] === -1)];
  };
  await expect.poll(lasting).toEqual([true, []]);
  node.child.kill("SIGKILL");
  expect(commands.join()).toContain("run_group");
  expect(commands.join()).not.toMatch(/(caller|operator|argument)-key/);
});

test("stats cover every node, and an idle caller lets its process end", async (context) => {
  const cluster = await startCluster(context);
  await Promise.all(["one", "two"].map((name) => cluster.node(name, SCRIPTED)));
  const caller = await cluster.caller();
  await caller.evaluate(baseline);
  await expect.poll(() => caller.stats().completedGroups).toBe(12);
  expect(column(caller.stats().workers, "workerId").sort()).toEqual(["one/worker-1", "two/worker-1"]);
  const script = `const { EnvClient } = await import("${checkout}/dist/src/index.js");
    const env = await EnvClient.connect("${cluster.url}", { queue: "q" });
    console.log((await env.evaluate({ model: "baseline" })).rollouts.length);`;
  expect(await runShell(`"$1" --input-type=module -e '${script}'`)).toMatchObject({
    status: 0,
    stdout: "12\n",
    stderr: "",
  });
});

test("an unreachable Redis and a missing queue are refused, and no password is shown", async () => {
  const gone = await startModel();
  await gone.close();
  const { port } = new URL(gone.baseUrl);
  const error = await connect(`redis://:hunter22@127.0.0.1:${port}`, { queue: "q" }).catch((thrown) => thrown);
  expect([error.code, error.message.includes("hunter22")]).toEqual(["HOST_UNAVAILABLE", false]);
  await expect(connect(`redis://127.0.0.1:${port}`)).rejects.toThrow(/needs a queue/);
});

test("without BullMQ the message has the command", async () => {
  const dir = buildWithout("bullmq");
  const { status, stderr } = await runShell(
    `"$1" dist/src/cli/main.js node wordle --redis redis://127.0.0.1:1 --queue q`,
    [],
    { cwd: dir },
  );
  expect([status, stderr]).toEqual([2, expect.stringContaining("npm install bullmq@6 ioredis@6")]);
});
