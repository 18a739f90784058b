import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { type Environment, loadEnvironment, loadRun } from "rollpool";
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { openSocket } from "../serve/sockets.js";
import { needsBubblewrap } from "../shell/support.js";
import { connect, startHost } from "../support/backends.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { checkout } from "../support/program.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { needsVerifiers } from "../support/verifiers.js";

let python: string;
beforeEach((context) => {
  python = join(needsVerifiers(context), "bin/python");
  needsBubblewrap(context);
});

async function load(args: object) {
  const env = await loadEnvironment("reasoning-gym", args, { python });
  onTestFinished(() => env.close());
  return env;
}

test("every dataset that has answers scores 1 on its own, and the others score 0", async () => {
  const options = { encoding: "utf8", env: { ...process.env, PYTHONHASHSEED: "0" } } as const;
  const listed = execFileSync(
    python,
    ["-B", fixture("reasoning_gym_rows.py"), join(checkout, "workers/python")],
    options,
  );
  const { args, rows } = JSON.parse(listed.slice(listed.indexOf("{")));
  expect(rows).toHaveLength(105);
  const env = await load(args);
  const results = [];
  for (const row of rows) results.push(await env.runRollout(row, { model: "baseline" }));
  const notPerfect = results.filter(({ reward }) => reward !== 1);
  expect(Object.fromEntries(notPerfect.map(({ task, reward }) => [task, reward]))).toEqual({
    boxnet: 0,
    graph_color: 0,
    propositional_logic: 0,
    rubiks_cube: 0,
    rush_hour: 0,
  });
  expect(notPerfect.map(({ answer }) => answer)).toEqual([null, null, null, null, null]);
});

describe("an answer that runs as code", () => {
  const ARGS = { composite: [{ name: "spiral_matrix" }, { name: "prime_factorization" }], scoreTimeoutMs: 1000 };
  /** spiral_matrix evaluates an answer, and gives 0.1 if the items of that list make up the expected text. */
  const ROW = { question: "?", answer: "True", source_dataset: "spiral_matrix" };
  const OS = "__import__('os')";
  let shared: Promise<Environment> | undefined;
  afterAll(async () => (await shared)?.close());

  function confined() {
    vi.stubEnv("CALLERS_SECRET", "secret");
    onTestFinished(() => void vi.unstubAllEnvs());
    shared ??= loadEnvironment("reasoning-gym", ARGS, { python });
    return shared;
  }

  async function score(env: Environment, answer: string, row: object = ROW) {
    const { rollouts } = await env.score([row], [`<answer>${answer}</answer>`]);
    return rollouts[0];
  }

  test("reaches the caller's files and servers only when unconfined, and never its variables", async () => {
    const dir = scratchDir();
    writeFileSync(join(dir, "secret"), "");
    const { port } = new URL((await startModel()).baseUrl);
    const questions = [
      "1 == 1",
      `${OS}.path.exists('${dir}/secret')`,
      `${OS}.path.exists('${join(checkout, "package.json")}')`,
      `__import__('socket').socket().connect_ex(('127.0.0.1', ${port})) == 0`,
      `open('${dir}/written', 'w').close() is None`,
      `'CALLERS_SECRET' in ${OS}.environ`,
    ];
    const ask = (env: Environment) =>
      Promise.all(questions.map(async (question) => (await score(env, `[${question}]`)).reward === 0.1));
    expect(await ask(await confined())).toEqual([true, false, false, false, false, false]);
    expect(existsSync(join(dir, "written"))).toBe(false);
    expect(await ask(await load({ ...ARGS, unconfined: true }))).toEqual([true, true, true, true, true, false]);
  });

  test.each([
    ["spins", "sum(iter(int, 1))"],
    ["sleeps", "__import__('time').sleep(1000)"],
    ["exits", "__import__('sys').exit(0)"],
    ["ends its process", `${OS}._exit(0)`],
    ["kills itself", `${OS}.kill(${OS}.getpid(), 9)`],
  ])("scores 0 if it %s, and the next answer is scored", async (_, answer) => {
    const env = await confined();
    expect(await score(env, answer)).toMatchObject({ error: null, reward: 0, metrics: { broke_scorer: 1 } });
    expect(await score(env, "True")).toMatchObject({ reward: 1, metrics: { broke_scorer: 0 } });
  });

  test("cannot take more memory than its limit", async () => {
    const env = await confined();
    expect((await score(env, "[len(bytes(2**20)) > 0]")).reward).toBe(0.1);
    expect((await score(env, "[len(bytes(2**31)) > 0]")).reward).toBe(0);
  });

  test.each([
    ["patches the scorer", "setattr(type(self), 'score_answer', lambda *args: 0.5)"],
    ["signals its scorer", `[${OS}.kill(${OS}.getppid(), number) for number in (2, 19, 9)]`],
    ["lowers its scorer's limits", `__import__('resource').prlimit(${OS}.getppid(), 7, (4, 4))`],
    ["leaves a file", "open('/tmp/left', 'w')"],
    ["leaves a process", `${OS}.system('sleep 1000 &')`],
  ])("leaves nothing for the next if it %s", async (_, answer) => {
    const env = await confined();
    expect(await score(env, answer)).toMatchObject({ error: null, reward: 0 });
    const processes = `sum(map(str.isdigit, ${OS}.listdir('/proc')))`;
    expect((await score(env, `[${processes} == 2 and not ${OS}.path.exists('/tmp/left')]`)).reward).toBe(0.1);
  });

  test("does not keep other answers waiting", async () => {
    const env = await load({ dataset: "spiral_matrix", scoreTimeoutMs: 600_000 });
    const abort = new AbortController();
    const sleeper = "<answer>__import__('time').sleep(1000)</answer>";
    const sleeping = env.score([ROW], [sleeper], { signal: abort.signal }).catch((error) => error);
    expect((await score(env, "True")).reward).toBe(1);
    expect((await score(env, "True")).reward).toBe(1);
    abort.abort();
    expect(await sleeping).toMatchObject({ code: "CANCELLED" });
  });

  test("a scorer that raises blames the answer only if it can score the row's own", async () => {
    const env = await confined();
    const row = { question: "?", answer: "2 × 3", source_dataset: "prime_factorization" };
    expect(await score(env, "words", row)).toMatchObject({ error: null, reward: 0, metrics: { broke_scorer: 1 } });
    expect(await score(env, "2 × 3", { ...row, answer: "words" })).toMatchObject({
      reward: null,
      error: { code: "REWARD_FAILED", message: expect.stringMatching(/row's own answer: Traceback.*ValueError/s) },
    });
  });

  test("only a tag after the thinking is an answer", async () => {
    const replies = ["True", "<think><answer>True</answer></think>No.", "<think>Hm.</think><answer> True </answer>"];
    const { rollouts } = await (await confined()).score([ROW, ROW, ROW], replies);
    expect(rollouts.map(({ metrics }) => [metrics.score, metrics.has_answer])).toEqual([
      [0, 0],
      [0, 0],
      [1, 1],
    ]);
  });
});

test("a run on two workers can be resumed and scored again, and names its files by the catalog", async () => {
  const cwd = scratchDir();
  // These two make their rows from the order of a set, and from the global generator.
  const composite = [{ name: "ransom_note" }, { name: "list_functions" }];
  const run = ["eval", "reasoning-gym", "-m", "baseline", "-a", JSON.stringify({ composite, size: 12 })];
  for (const args of [
    [...run, "-w", "2", "--run-dir", "run"],
    [...run, "-w", "0", "--resume", "run"],
    ["rescore", "run", "-w", "0", "--run-dir", "again"],
  ]) {
    const { status, stderr } = await runCli([...args, "--python", python], { cwd });
    expect(status, stderr).toBe(0);
  }
  const saved = await loadRun(join(cwd, "again"));
  const rollouts = await Readable.from(saved).toArray();
  expect(rollouts.map(({ reward }) => reward)).toEqual(new Array(12).fill(1));
  expect(saved.metadata.env_files.map(({ path, kind }) => `${kind} ${path}`)).toEqual([
    "built_in reasoning-gym",
    "built_in reasoning-gym/reasoning_gym_env.py",
    "built_in reasoning-gym/scorer_pool.py",
    "built_in reasoning-gym/scorer_process.py",
  ]);
  const larger = await (await load({ composite, size: 40 })).getDataset();
  expect(larger.slice(0, 12).map(({ info }) => info)).toEqual(rollouts.map(({ info }) => info));
});

test("a frozen plan covers the Python files, with no path of this machine", async () => {
  const cwd = scratchDir();
  writeFileSync(join(cwd, "plan.toml"), '[sources.ab]\nenv = "reasoning-gym"\nargs = { dataset = "ab", size = 2 }\n');
  const { status, stderr } = await runCli(["freeze", "plan.toml", "--python", python], { cwd });
  expect(status, stderr).toBe(0);
  const { files } = JSON.parse(readFileSync(join(cwd, "plan.frozen.json"), "utf8"));
  expect(Object.keys(files)).toEqual(
    ["index.js", "reasoning_gym_env.py", "scorer_pool.py", "scorer_process.py"].map(
      (name) => `builtin:reasoning-gym/${name}`,
    ),
  );
});

test("a host serves it to a feed and to a session", async () => {
  const { url } = await startHost("reasoning-gym", { dataset: "leg_counting", size: 4 }, { python, numWorkers: 1 });
  const client = await connect(url);
  for await (const { rollouts } of client.batches({ model: "baseline", batchSize: 2, rolloutsPerExample: 1 })) {
    expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1]);
    break;
  }
  const [{ answer }] = await client.getDataset();
  const session = await openSocket(`${url}/ws`);
  await session.ask("reset", { index: 0 });
  expect(await session.ask("step", { message: `<answer>${answer}</answer>` })).toMatchObject({ reward: 1, done: true });
});

test.each([
  [{}, /either "dataset" or "composite"/],
  [{ dataset: "ab", config: { size: 3 } }, /must leave "size" and "seed"/],
  [{ dataset: "leg_countin" }, /no dataset "leg_countin"\. Did you mean "leg_counting"\?/],
  [{ composite: [{ name: "ab", config: { lenght: 3 } }] }, /no setting "lenght"\. Did you mean "length"\?/],
  [{ dataset: "leg_counting", config: { min_animals: 0 } }, /min_animals must be positive/],
])("%j is refused", async (args, message) => {
  await expect(load(args)).rejects.toMatchObject({ code: "INVALID_OPTIONS", message: expect.stringMatching(message) });
});

test("without bubblewrap it is refused at load, with the command that installs it", async () => {
  vi.stubEnv("PATH", scratchDir());
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(load({ dataset: "ab" })).rejects.toMatchObject({
    code: "SANDBOX_FAILED",
    message: expect.stringMatching(/^reasoning-gym needs bubblewrap.*apt install bubblewrap.*"unconfined": true/),
  });
});

test("without the package it gives the command that installs it", async () => {
  const venv = scratchDir();
  execFileSync(python, ["-m", "venv", "--without-pip", venv]);
  const loading = loadEnvironment("reasoning-gym", { dataset: "ab" }, { python: join(venv, "bin/python") });
  await expect(loading).rejects.toMatchObject({
    code: "MISSING_PACKAGE",
    message: expect.stringMatching(/pip install .*reasoning-gym$/),
  });
});
