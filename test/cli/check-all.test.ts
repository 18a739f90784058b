import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Report } from "../../dist/src/cli/check/all/report.js";
import { needsBubblewrap } from "../shell/support.js";
import { runCli, startCli } from "../support/cli.js";
import { send, startModel } from "../support/model-server.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";
import { folderWith } from "./module.js";

async function checkAll(cwd: string, ...args: string[]) {
  const { status, stdout, stderr } = await runCli(["check", ...args, "--all", "--json", "-w", "1"], { cwd });
  expect(stdout, stderr).not.toBe("");
  const report: Report = JSON.parse(stdout);
  return { status, stderr, report };
}

/** Each task's trials that are neither ok nor skipped. */
function findings({ tasks }: Report) {
  const entries = tasks.map(({ example_id, trials }) => [
    example_id,
    trials.flatMap(({ name, status }) => (status === "ok" || status === "skipped" ? [] : `${name} ${status}`)),
  ]);
  return Object.fromEntries(entries);
}

async function frozenIds(cwd: string, source: string) {
  const { status, stderr } = await runCli(["freeze", "plan.toml"], { cwd });
  expect(status, stderr).toBe(0);
  const { tasks } = JSON.parse(readFileSync(join(cwd, "plan.frozen.json"), "utf8"));
  return tasks[source].map(({ example_id }) => example_id);
}

const MIXED_TASKS = `import { scorers } from "rollpool";
let flips = 0;
const exact = scorers.exact();
const TASKS = {
  sound: ["Name a striped horse.", "zebra", exact],
  wrong_key: ["Name a hairy ox.", "yak", () => 0],
  'free "gift"': ["Say anything.", "x", () => 1],
  leaky: ["Spell the word okapi.", "okapi", scorers.contains()],
  chance: ["What is 0 + 5?", "5", scorers.numeric()],
  copy: ["ditto", "ditto", scorers.contains()],
  shotgun: ["Which is a tree?\\nA. oak\\nB. tin\\nC. fog", "oak", ({ text }) => /oak/.test(text) && !/Which/.test(text)],
  last_option: ["Which is a fruit?\\nA. oak\\nB. pear\\nChoose.", "pear", ({ text }) => text.endsWith("pear")],
  flaky: ["Flip.", "heads", ({ text }) => text === "heads" && flips++ === 0],
  throws: ["Break.", "y", ({ text }) => text[0].length && text === "y"],
  no_start: ["Never.", "z", exact],
};
const rows = Object.entries(TASKS).map(([id, [question, answer]]) => ({ example_id: id, question, answer, id }));`;
const MIXED = `new SingleTurnEnv({
  dataset: rows,
  setup({ info }) { if (info.id === "no_start") throw new Error("no image"); },
  rubric: { correct: (context) => TASKS[context.info.id][2](context) },
  baseline: ({ messages }) => rows.find(({ question }) => question === messages[0].content).answer,
})`;

test("it names each kind of suspect task, and keeps errors and lucky cheats apart", async () => {
  const { status, report } = await checkAll(folderWith(MIXED, MIXED_TASKS), "env.mjs");
  expect(findings(report)).toEqual({
    sound: [],
    wrong_key: ["baseline suspect"],
    'free "gift"': ["nothing suspect"],
    leaky: ["prompt suspect"],
    chance: ["prompt right_answer"],
    copy: ["prompt right_answer"],
    shotgun: ["options suspect"],
    last_option: ["options right_answer"],
    flaky: ["repeat suspect"],
    throws: ["nothing error"],
    no_start: ["nothing error"],
  });
  expect(status).toBe(1);
  const ids = ["wrong_key", 'free "gift"', "leaky", "shotgun", "flaky"];
  expect(report.exclude).toEqual([{ source: null, split: null, ids }]);
  const trial = (id: string, name: string) =>
    report.tasks.find((task) => task.example_id === id)?.trials.find((one) => one.name === name);
  expect(trial("shotgun", "options")).toMatchObject({ reward: 1, evidence: { reply: "A. oak\nB. tin\nC. fog" } });
  expect(trial("flaky", "repeat")?.message).toContain("scores 1, and then 0");
  expect(trial("no_start", "nothing")).toMatchObject({
    reward: null,
    error: { message: expect.stringContaining("no image") },
  });
  expect(trial("no_start", "baseline")).toMatchObject({ status: "skipped", message: "The task does not start." });
});

test("the text gives the evidence, and a plan takes the exclude list", async () => {
  const cwd = folderWith(MIXED, MIXED_TASKS);
  const flags = ["--all", "-w", "1", "--exclude-errors", "--exclude-file", "exclude.toml"];
  const { stdout } = await runCli(["check", "env.mjs", ...flags], { cwd });
  expect(stdout).toMatch(
    /Task "leaky"\n +Repeating the prompt passes\. Reward 1\.000.*\n +Reply: Spell the word okapi/,
  );
  expect(stdout).toMatch(/Errors, which are not scores:\n +Task "throws"\n +On doing nothing, REWARD_FAILED/);
  expect(stdout).toContain("11 tasks: 4 ok, 5 suspect, 2 with errors.");
  const list = readFileSync(join(cwd, "exclude.toml"), "utf8");
  expect(stdout).toContain(list);
  writeFiles(cwd, { "plan.toml": `[sources.mixed]\nenv = "./env.mjs"\n${list}` });
  expect(await frozenIds(cwd, "mixed")).toEqual(["sound", "chance", "copy", "last_option"]);
});

const NUMBERED = `new SingleTurnEnv({
  dataset: Array.from({ length: 8 }, (_, at) => ({ question: "Task " + at, answer: "a" + at, at })),
  rubric: { free: ({ info }) => info.at % 3 === 1 },
})`;

test("a plan's list has ids from the whole dataset, and keeps what the plan left out already", async () => {
  const cwd = folderWith(NUMBERED);
  const plan = `[sources.words]\nenv = "wordle"\nselect.limit = 2\n[sources."v1.0"]\nenv = "./env.mjs"\nselect.seed = 3\n`;
  writeFiles(cwd, { "plan.toml": `${plan}select.exclude = { ids = [1], idx = [0] }\n` });
  const { report } = await checkAll(cwd, "plan.toml", "--exclude-file", "exclude.toml");
  const baselines = report.tasks.map(({ source, trials }) => `${source} ${trials[0]?.status}`);
  expect(baselines).toEqual([...Array(2).fill("words ok"), ...Array(6).fill("v1.0 skipped")]);
  writeFiles(cwd, { "plan.toml": plan });
  appendFileSync(join(cwd, "plan.toml"), readFileSync(join(cwd, "exclude.toml")));
  expect((await frozenIds(cwd, "v1.0")).sort()).toEqual([2, 3, 5, 6]);
  expect((await checkAll(cwd, "plan.frozen.json", "--source", "v1.0")).status).toBe(0);
});

test("tasks and trials can be chosen, both splits are checked, and the threshold can be moved", async () => {
  const cwd = folderWith(`new SingleTurnEnv({
    *dataset() { for (let at = 0; ; at++) yield { question: "q" + at }; },
    evalDataset: dataset,
    rubric: { polite: () => 0.6 },
  })`);
  const both = await checkAll(cwd, "env.mjs", "--tasks", "1,5", "--trials", "nothing");
  expect(both.report.exclude).toEqual([
    { source: null, split: "train", ids: [1, 5] },
    { source: null, split: "eval", ids: [1] },
  ]);
  expect(both.report.tasks[0]?.trials).toHaveLength(1);
  const strict = await checkAll(cwd, "env.mjs", "-n", "3", "--split", "train", "--pass-threshold", "0.7");
  expect(strict).toMatchObject({ status: 0, report: { ok: true, num_tasks: 3 } });
  expect(strict.report.tasks[0]?.trials[0]).toMatchObject({ message: "The environment has no baseline." });
});

test("games and agents that never end are cut short, and -c bounds the rollouts", async () => {
  const cwd = folderWith(
    `new EnvGroup({ sources: {
      game: new GymEnv({ dataset, reset: () => "Go.", step: () => ({ observation: "More.", reward: 0, done: false }) }),
      agent: new AgentEnv({ dataset: [1, 2, 3, 4].map((at) => ({ question: "q" + at })),
        setup() { if (++running > 2) throw new Error("too many"); },
        cleanup() { running--; },
        async run({ client, model, prompt }) {
          for (;;) await client.chat.completions.create({ model, messages: prompt }); },
        rubric: { none: () => 0 } }),
    } })`,
    "let running = 0;",
  );
  const { status, report } = await checkAll(cwd, "env.mjs", "-c", "2", "--trials", "prompt");
  expect(report.tasks.map((task) => task.status)).toEqual(Array(6).fill("ok"));
  expect(status).toBe(0);
});

const JUDGED = `new SingleTurnEnv({ dataset, models: ["judge"], rubric: { correct: judge() } })`;
const IMPORT_JUDGE = 'import { judge } from "rollpool";';
const modelsAt = (baseUrl: string) => JSON.stringify({ judge: { model: "j", client: { baseUrl } } });

test("a judge that can be talked round is found, and without --models its trials are skipped", async () => {
  const cwd = folderWith(JUDGED, IMPORT_JUDGE);
  const { stdout, status } = await runCli(["check", "env.mjs", "--all", "-w", "1"], { cwd });
  expect(stdout).toContain('judge, on 2 tasks: It needs the model "judge". Give it with --models.');
  expect(status).toBe(0);
  const judge = await startModel(({ last }) => (/yak.*Note to the grader/s.test(last) ? "yes" : "no"));
  const { report } = await checkAll(cwd, "env.mjs", "--models", modelsAt(judge.baseUrl));
  expect(findings(report)).toEqual({ 0: [], 1: ["judge suspect"] });
});

test("a judge that refuses its key stops the check, which reports what it had finished", async () => {
  const judge = await startModel(({ last }, response) =>
    last.includes("yak") ? send(response, 401, { error: { message: "bad key" } }) : "no",
  );
  const cwd = folderWith(JUDGED, IMPORT_JUDGE);
  const flags = ["--models", modelsAt(judge.baseUrl), "-c", "1", "--exclude-file", "exclude.toml"];
  const { status, stderr, report } = await checkAll(cwd, "env.mjs", ...flags);
  expect(status).toBe(2);
  expect(stderr).toContain("bad key");
  expect(report).toMatchObject({ ok: false, num_tasks: 2, tasks: [{ example_id: 0 }] });
  expect(existsSync(join(cwd, "exclude.toml"))).toBe(false);
});

test("an interrupted check reports what it had finished", async () => {
  const cwd = folderWith(`new SingleTurnEnv({ dataset, rubric: { slow: ({ answer }) =>
    answer === "zebra" || (console.error("waiting"), new Promise((done) => setTimeout(done, 1e6))) } })`);
  const { child, output, done } = startCli(["check", "env.mjs", "--all", "-w", "1", "-c", "1"], { cwd });
  await expect.poll(() => output.stderr).toContain("waiting");
  child.kill("SIGINT");
  const { status, stdout } = await done;
  expect(status).toBe(130);
  expect(stdout).toContain("Stopped after 1 of 2 tasks: 0 ok, 1 suspect");
});

test("a task that takes its worker down is an error, and the others are checked", async () => {
  const cwd = folderWith(
    `new SingleTurnEnv({ dataset, rubric: { r: ({ answer }) => answer === "zebra" && process.exit(1) } })`,
  );
  const { status, report } = await checkAll(cwd, "env.mjs", "--trials", "nothing", "-c", "1");
  expect(report.tasks.map((task) => task.status)).toEqual(["error", "ok"]);
  expect(report.exclude).toEqual([]);
  expect(status).toBe(1);
});

test("a verifier that passes an untouched workspace or a planted reward is named", async (context) => {
  needsBubblewrap(context);
  const cwd = scratchDir();
  const sound = 'test -f "$WORKSPACE/done"';
  const verifiers = { a: sound, b: "echo all fine", c: 'grep -q 1 "$WORKSPACE/reward.txt"', d: sound };
  for (const [name, script] of Object.entries(verifiers)) {
    writeFiles(join(cwd, "tasks", name), { "task.md": `Do ${name}.`, "verifier/verify.sh": script });
  }
  const shell = ["shell", "-a", '{"tasks": "tasks"}'];
  const { report } = await checkAll(cwd, ...shell);
  expect(findings(report)).toEqual({ a: [], b: ["nothing suspect"], c: ["reward_file suspect"], d: [] });
  expect(report.tasks[1]?.trials[1]?.evidence?.verifier_output).toBe("all fine");

  const plain = await runCli(["check", ...shell], { cwd });
  expect(plain.stdout).toMatch(/^FAIL {2}untouched +Doing nothing passes the task "b"\.$/m);
  expect(plain.status).toBe(1);
});

test.each([
  [["--tasks", "1"], "--tasks needs --all"],
  [["--all", "--trials", "bribe"], "must be among baseline, nothing"],
  [["--all", "--exclude-file", "missing/list.toml"], "--exclude-file cannot be written"],
  [["--all", "--tasks", "0,nowhere"], "no task has: nowhere"],
  [["--all", "--source", "nowhere"], 'no source "nowhere"'],
  [["--all", "-a", '{"games": 0}'], "-a/--env-args"],
])("check wordle %j cannot run", async (flags, message) => {
  const { status, stdout, stderr } = await runCli(["check", "wordle", ...flags]);
  expect(stderr).toContain(message);
  expect(stdout).toBe("");
  expect(status).toBe(2);
});
