import {
  appendFileSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { loadEnvironment, loadRun, type RolloutResult, SingleTurnEnv, toSamples } from "rollpool";
import { expect, test } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { column, eventLog } from "../conformance/suite.js";
import { needsBubblewrap } from "../shell/support.js";
import { savedRollouts } from "../store/support.js";
import { runCli } from "../support/cli.js";
import { completion, type Handler, send, startModel, toolCall } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";

const GAMES = fixture("runs/games.mjs");
const callsTwice: Handler = ({ body }) => (body.messages.length < 6 ? toolCall("count") : "done");
const cutOffLast: Handler = ({ body }) =>
  completion("go", { finish_reason: body.messages.length < 6 ? "stop" : "length" });

async function saveRun(args = {}, options = {}, handler?: Handler) {
  const [model, dir] = [await startModel(handler), scratchDir()];
  await using env = await loadEnvironment(GAMES, args);
  return { dir, model, ...(await env.evaluate({ ...model.options, runDir: dir, ...options })) };
}

/** In process, unless the flags say otherwise. Whatever it saves must pass an audit. */
async function rescore(from: string, args?: object, ...flags: string[]) {
  const dir = join(scratchDir(), "new");
  const given = args ? ["-a", JSON.stringify(args)] : [];
  const ran = await runCli(["rescore", from, "--run-dir", dir, "-w", "0", ...given, ...flags]);
  if (ran.status === 2) return { ...ran, dir, rollouts: [] };
  expect((await auditRun(dir)).problems).toEqual([]);
  return { ...ran, dir, rollouts: await savedRollouts(dir) };
}

const contentsOf = (dir: string) => readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), "utf8")]);
const outcomes = (rollouts: RolloutResult[]) => rollouts.map(({ reward, error }) => error?.code ?? reward);

test("a new run has new scores and all that made the completions, and the old run is untouched", async () => {
  let count = 0;
  const tokens = { token_ids: [7], logprobs: { content: [{ token: "x", logprob: -1 }] } };
  const options = {
    rolloutsPerExample: 2,
    returnTokens: true,
    envSeed: 5,
    shuffleSeed: 1,
    samplingArgs: { top_p: 0.5 },
  };
  const old = await saveRun({}, options, () => completion("x".repeat(++count), tokens, { prompt_token_ids: [1] }));
  const before = contentsOf(old.dir);
  const { status, stdout, rollouts } = await rescore(old.dir, { rubric: "double" }, "-w", "2", "--json");
  expect([status, old.model.requests.length]).toEqual([0, 6]);
  expect(contentsOf(old.dir)).toEqual(before);

  const made = ({ id, group_id, reward, advantage, metrics, timing, trajectory, ...rest }: RolloutResult) => rest;
  expect(rollouts.map(made)).toEqual(old.rollouts.map(made));
  const doubled = old.rollouts.map((one) => ({ reward: 2 * Number(one.reward), advantage: 2 * Number(one.advantage) }));
  expect(rollouts).toMatchObject(doubled);
  expect(column(rollouts, "trajectory")).toEqual(
    old.rollouts.map((one, at) => [{ ...one.trajectory[0], ...doubled[at] }]),
  );
  expect(rollouts.flatMap(toSamples)).toMatchObject(doubled);
  const { model, base_url, sampling_args, selection, env_seed, dataset_fingerprint, usage, run_id } = old.metadata;
  const metadata = JSON.parse(stdout);
  expect(metadata).toMatchObject({ model, base_url, sampling_args, selection, env_seed, dataset_fingerprint, usage });
  expect(metadata).toMatchObject({ method: "rescore", rescored_from: { run_id, path: old.dir, replayed: false } });
  expect(metadata.avg_metrics).toEqual({ double: 7 });
});

test("group scoring sees whole groups, also of inputs that were interleaved", async () => {
  const [model, runDir] = [await startModel(), scratchDir()];
  await using env = await loadEnvironment(GAMES);
  await env.generate(
    Array.from("abaab", (prompt) => ({ prompt })),
    { ...model.options, runDir },
  );
  const { rollouts } = await rescore(runDir, { rubric: "ranked" });
  expect(rollouts.map(({ reward, completion }) => `${completion[0]?.content}${reward}`).join()).toBe("a3,b2,a3,a3,b2");
});

test("a failure of scoring gets another chance, however often, and one of the rollout stays", async () => {
  const old = await saveRun({ rubric: "throws" }, {}, ({ last }, response) =>
    last === "q2" ? send(response, 400, { error: "No." }) : completion(last, { finish_reason: "length" }),
  );
  const again = await rescore(old.dir);
  expect(outcomes(again.rollouts)).toEqual([2, "REWARD_FAILED", "MODEL_ERROR"]);
  const { rollouts, status } = await rescore(again.dir, { rubric: "double" });
  expect([status, ...outcomes(rollouts)]).toEqual([1, 4, 4, "MODEL_ERROR"]);
  expect(rollouts[1]).toMatchObject({ stop_condition: "max_tokens_reached", is_truncated: true });
  expect(rollouts[2]).toMatchObject({ reward: null, error: old.rollouts[2]?.error, prompt: old.rollouts[2]?.prompt });
});

test.each([
  ["calls", /"calls" reads state\.calls, .* -C calls/],
  ["swallows", /"careful" reads state\.calls, .* -C calls/],
  ["late", /"late" reads state\.calls/],
  ["metric", /"seen" reads state\.calls/],
  ["together", /"together" reads state\.calls/],
  ["marked", /"marked" reads info, which a hook changed/],
  ["spread", /"spread" reads all of state/],
  ["board", /"board" reads state\.board, which was not plain JSON data/],
])("the rubric %s is refused by name, and leaves no run", async (rubric, message) => {
  const old = await saveRun({ kind: "tool" }, { stateColumns: ["board"] }, callsTwice);
  const { status, stderr, dir } = await rescore(old.dir, { kind: "tool", rubric }, "-c", "1");
  expect(stderr).toMatch(message);
  expect([status, existsSync(dir), stderr.includes("resume")]).toEqual([2, false, false]);
});

test.each(["prompt", "completion", "text", "stepRewards"])(
  "a hook's change to %s is refused by name, and a replay makes it again",
  async (edit) => {
    const old = await saveRun({ kind: "edits", edit, rubric: "sizes", rows: 1 });
    expect(old.rollouts[0]?.before_scoring?.changed).toEqual([edit]);
    const refused = await rescore(old.dir);
    expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining(`"${edit}" reads ${edit}, which`)]);
    expect(outcomes((await rescore(old.dir, undefined, "--replay")).rollouts)).toEqual(outcomes(old.rollouts));
  },
);

test("a group that takes its worker down keeps its completions", async () => {
  const old = await saveRun();
  const crashed = await rescore(old.dir, { rubric: "crashes" }, "-w", "1", "-c", "1", "--max-worker-attempts", "1");
  expect(outcomes(crashed.rollouts)).toEqual([1, "WORKER_CRASHED", 1]);
  expect(outcomes((await rescore(crashed.dir, { rubric: null })).rollouts)).toEqual([2, 2, 2]);
});

test("a shell's commands run again only when asked", async (context) => {
  needsBubblewrap(context);
  const [runDir, env] = [scratchDir(), await loadEnvironment("shell")];
  await env.evaluate({ model: "baseline", numExamples: 1, runDir });
  await env.close();
  expect((await rescore(runDir)).stderr).toMatch(/"passed" checks the files .* --replay/);
  expect(outcomes((await rescore(runDir, undefined, "--replay")).rollouts)).toEqual([1]);
});

test("a state that was no object is refused", async () => {
  const old = await saveRun({ word: true, rubric: "word" });
  expect((await rescore(old.dir)).stderr).toContain('"word" reads state, which was not an object');
});

test("saved columns reach the rubric as it first saw them, and no hook or tool runs", async () => {
  const { log, lines } = eventLog();
  const stateColumns = ["calls", "flag", "memo"];
  const old = await saveRun({ kind: "tool", rubric: "remembers1" }, { stateColumns }, callsTwice);
  const rewards = async (rubric: string) => outcomes((await rescore(old.dir, { kind: "tool", rubric, log })).rollouts);
  expect(await rewards("calls")).toEqual([2, 2, 2]);
  expect(await rewards("optional")).toEqual([2, 1, 1]);
  expect(await rewards("remembers2")).toEqual([2, 2, 2]);
  expect(await rewards("passes")).toEqual([6, 6, 6]);
  expect(lines()).toEqual([]);
});

test("a column that no rollout has is reported, and one that some have is not", async () => {
  const { metadata } = await saveRun({}, { stateColumns: ["flag", "cals"] });
  expect(metadata.warnings).toMatchObject([{ code: "STATE_MISSING", name: "cals", count: 3 }]);
});

test("--replay rebuilds the state by running the hooks and tools again", async () => {
  const { log, count } = eventLog();
  const old = await saveRun({ kind: "tool" }, {}, callsTwice);
  const { rollouts } = await rescore(old.dir, { kind: "tool", rubric: "calls", log }, "--replay");
  expect(outcomes(rollouts)).toEqual([2, 2, 2]);
  expect(["setup", "tool", "cleanup"].map(count)).toEqual([3, 6, 3]);
});

test.each(["chat", "gym"])(
  "a %s that goes differently when replayed fails, and can still be rescored",
  async (kind) => {
    const old = await saveRun({ kind, random: true, rows: 1 });
    const replayed = await rescore(old.dir, undefined, "--replay");
    expect(outcomes(replayed.rollouts)).toEqual(["REPLAY_DIVERGED"]);
    expect(outcomes((await rescore(replayed.dir)).rollouts)).toEqual(outcomes(old.rollouts));
  },
);

test.each([true, false])("a game that ends elsewhere when replayed fails (it was done: %s)", async (done) => {
  const old = await saveRun({ kind: "gym", rows: 1, done });
  expect(outcomes((await rescore(old.dir, undefined, "--replay")).rollouts)).toEqual(outcomes(old.rollouts));
  expect(outcomes((await rescore(old.dir, { done: !done }, "--replay")).rollouts)).toEqual(["REPLAY_DIVERGED"]);
});

test("a game keeps its step rewards unless replayed, and a reply that was cut off is never stepped", async () => {
  const old = await saveRun({ kind: "gym", rubric: "none", rows: 1 }, {}, cutOffLast);
  const stepRewards = async (...flags: string[]) =>
    (await rescore(old.dir, { rubric: "length", step: 10 }, ...flags)).rollouts[0]?.trajectory.map(
      ({ reward }) => reward,
    );
  // The last step took no action, and so has the rollout's reward: the steps' sum, and 2 for its length.
  expect(await stepRewards()).toEqual([1, 1, 4]);
  expect(await stepRewards("--replay")).toEqual([10, 10, 22]);

  await using env = await loadEnvironment(GAMES, { kind: "gym", rubric: "none", rows: 1 });
  const { rollouts } = await env.score(await env.getDataset(), column(old.rollouts, "completion"));
  expect(rollouts).toMatchObject([{ reward: 2, is_truncated: true, completion: old.rollouts[0]?.completion }]);
});

test("a filtered move is not replayed, and an agent's warning is kept", async () => {
  const filtered = await saveRun({ kind: "gym", rubric: "none", rows: 1 }, {}, () =>
    completion("go", { finish_reason: "content_filter" }),
  );
  const replayed = await rescore(filtered.dir, { rubric: "length", step: 10 }, "--replay");
  expect(replayed.rollouts).toMatchObject([{ reward: 2, stop_condition: "content_filter" }]);

  const idle = await saveRun({ kind: "idle agent", rows: 1 });
  expect((await rescore(idle.dir)).rollouts).toMatchObject([{ warnings: [{ code: "POLICY_NOT_CALLED" }] }]);
});

test("a judge is given with --models, and --cache spares its calls", async () => {
  const [old, judge] = [await saveRun(), await startModel(() => "VERDICT: yes")];
  expect((await rescore(old.dir, { rubric: "judged" })).stderr).toContain("Give it in --models");
  const flags = ["--models", JSON.stringify({ judge: judge.options }), "--cache", scratchDir()];
  await rescore(old.dir, { rubric: "judged" }, ...flags);
  const { rollouts, stdout } = await rescore(old.dir, { rubric: "judged" }, ...flags);
  expect([...outcomes(rollouts), judge.requests.length]).toEqual([1, 1, 1, 3]);
  expect(stdout).toMatch(/^Cache +3 hits/m);
});

test("a plan's run is rescored with the plan's sources and judge", async () => {
  const [cwd, model, judge] = [scratchDir(), await startModel(), await startModel(() => "VERDICT: no")];
  const plan = (rubric: string) =>
    `model = "m"\nbase_url = "${model.baseUrl}"\n[models.judge]\nmodel = "j"\nbase_url = "${judge.baseUrl}"
[sources.one]\nenv = "./games.mjs"\ngroup_size = 2\nargs = { rubric = "${rubric}", rows = 1 }
[sources.two]\nenv = "./games.mjs"\nargs = { rows = 1 }\n`;
  copyFileSync(GAMES, join(cwd, "games.mjs"));
  writeFileSync(join(cwd, "plan.toml"), plan("length"));
  await runCli(["run", "plan.toml", "--run-dir", "old", "-w", "0"], { cwd });
  writeFileSync(join(cwd, "plan.toml"), plan("judged"));
  await runCli(["rescore", "old", "--run-dir", "new", "-w", "0"], { cwd });
  expect(outcomes(await savedRollouts(join(cwd, "new")))).toEqual([0, 0, 2]);
});

test("an environment that cannot be found again is asked for", async () => {
  const secret = await saveRun({ apiKey: "sk-very-secret" });
  expect((await rescore(secret.dir)).stderr).toMatch(/again with -a: "apiKey"/);
  expect((await rescore(secret.dir, { apiKey: "sk-very-secret" })).status).toBe(0);

  const [model, direct, moved, file] = [await startModel(), scratchDir(), scratchDir(), join(scratchDir(), "a.mjs")];
  copyFileSync(GAMES, file);
  for (const [id, runDir] of [[new SingleTurnEnv({}), direct] as const, [file, moved] as const]) {
    await using env = await loadEnvironment(id);
    await env.generate([{ prompt: "four" }], { ...model.options, runDir });
    if (id === file) rmSync(file);
    expect((await rescore(runDir)).stderr).toMatch(/with --env/);
    expect(outcomes((await rescore(runDir, undefined, "--env", GAMES)).rollouts)).toEqual([4]);
  }
});

test("-a changes only the arguments that it names, and a null takes one out", async () => {
  const old = await saveRun({ kind: "chat", rows: 1, rubric: "none" });
  const { stdout } = await rescore(old.dir, { rubric: "double", rows: null }, "--json");
  expect(JSON.parse(stdout).env_args).toEqual({ kind: "chat", rubric: "double" });
});

test.each(["wordle", "sudoku", "catch", "echo"])("a run of %s is rescored with no flag", async (name) => {
  const runDir = scratchDir();
  await using env = await loadEnvironment(name);
  const old = await env.evaluate({ model: "baseline", numExamples: 2, runDir });
  expect(column((await rescore(runDir)).rollouts, "metrics")).toEqual(column(old.rollouts, "metrics"));
});

test("a run is rescored from any folder, with the paths that it was made with, and never with a namesake", async () => {
  const [model, base, cwd] = [await startModel(), scratchDir(), scratchDir()];
  const [project, moved] = [join(base, "project"), join(base, "moved")];
  const source = `import { readFileSync } from "node:fs";
import { SingleTurnEnv } from "rollpool";
const score = Number(readFileSync("score.txt", "utf8"));
export default () => new SingleTurnEnv({ dataset: [{ prompt: "a" }, { prompt: "b" }], rubric: { fixed: () => score } });`;
  mkdirSync(project);
  writeFileSync(join(project, "env.mjs"), source);
  writeFileSync(join(project, "score.txt"), "1");
  for (const shard of [1, 2]) {
    const flags = ["-m", "m", "-b", model.baseUrl, "-w", "0", "--shard", `${shard}/2`, "--run-dir", `shards/${shard}`];
    await runCli(["eval", "./env.mjs", ...flags], { cwd: project });
  }
  await runCli(["merge", "shards/1", "shards/2", "-o", "whole"], { cwd: project });
  renameSync(project, moved);
  writeFileSync(join(moved, "score.txt"), "7");

  await runCli(["rescore", join(moved, "whole"), "-w", "1", "--run-dir", "new"], { cwd });
  await runCli(["rescore", "new", "-w", "0"], { cwd });
  const [name = ""] = readdirSync(join(cwd, "outputs"));
  for (const dir of ["new", join("outputs", name)])
    expect((await loadRun(join(cwd, dir))).metadata).toMatchObject({ env_id: "./env.mjs", avg_reward: 7 });
  writeFileSync(join(cwd, "env.mjs"), source);
  expect((await runCli(["rescore", "new"], { cwd })).stderr).toContain("Choose one with --env");
});

test("what is no whole run is refused, and so is its own folder", async () => {
  expect((await rescore(scratchDir())).stderr).toContain("is not a run directory");
  expect((await rescore(fixture("runs/v1/unfinished"))).stderr).toContain("is not finished");
  const old = await saveRun();
  expect((await rescore(old.dir, undefined, "--run-dir", old.dir, "-R")).stderr).toContain("Name another folder");
  appendFileSync(join(old.dir, "results.jsonl"), "{");
  expect((await rescore(old.dir)).stderr).toContain("has no result on line 4");
});

test("rescoring that stops is resumed by the command that it prints", async () => {
  let isUp = false;
  const judge = await startModel(({ last }, response) =>
    isUp || last.includes("q0") ? "VERDICT: yes" : send(response, 401, { error: "No." }),
  );
  const old = await saveRun();
  const flags = ["--models", JSON.stringify({ judge: judge.options }), "-c", "1"];
  const { dir, stderr } = await rescore(old.dir, { rubric: "judged" }, ...flags);
  expect(stderr).toContain(` rescore ${old.dir} `);
  isUp = true;
  await runCli(["rescore", old.dir, "-a", '{"rubric":"judged"}', "-w", "0", ...flags, "--resume", dir]);
  expect((await loadRun(dir)).metadata).toMatchObject({ num_resumed: 1, avg_reward: 1, num_errors: 0 });
});
