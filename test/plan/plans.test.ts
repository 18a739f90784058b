import { appendFileSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { auditAgainst } from "../../dist/src/plan/audit.js";
import { auditRun } from "../../dist/src/store/audit.js";
import { mergeShards } from "../../dist/src/store/merge.js";
import { baseline, column, refusal } from "../conformance/suite.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

const ENV = `import { readDataset, SingleTurnEnv } from "rollpool";
import { grade } from "./grade.js";
export default ({ path, both }) => new SingleTurnEnv({
  dataset: () => readDataset(path), evalDataset: both && (() => readDataset(path)), rubric: { grade }, baseline: () => "",
});`;
const DEFAULTS = '[defaults]\nenv = "./env.ts"\nargs = { path = "./rows.jsonl" }\n';

/** A folder of a plan, its environment and ten rows. */
function project(plan: string, head = "") {
  const dir = join(scratchDir(), "project");
  mkdirSync(dir);
  const rows = Array.from(
    { length: 10 },
    (_, at) => `${JSON.stringify({ question: `q${at}`, task: at % 2 ? "odd" : "even" })}\n`,
  );
  const files = {
    "env.ts": ENV,
    "grade.ts": "export const grade = () => 1;",
    "rows.jsonl": rows.join(""),
    "notes.txt": "",
    "plan.toml": `${head}\n${DEFAULTS}${plan}`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  return (name: string) => join(dir, name);
}

async function load(path: string, args?: object) {
  const env = await loadEnvironment(path, args);
  onTestFinished(() => env.close());
  return env;
}
const idsOf = async (path: string) => column(await (await load(path)).getDataset(), "example_id");

test.each([
  ["include = [7, 2]", [2, 7]],
  ['include = { idx = ["2:5", 9] }, exclude = { ids = [3] }', [2, 4, 9]],
  ['exclude = { tasks = ["odd"] }, skip = 1, limit = 2', [2, 4]],
  ['include = { idx = ["8:"] }', [8, 9]],
])("select = { %s } gives %j", async (select, ids) => {
  expect(await idsOf(project(`[sources.a]\nselect = { ${select} }`)("plan.toml"))).toEqual(ids);
});

test("one seed with skip and limit cuts a shuffle into parts that do not overlap", async () => {
  const ids = await idsOf(
    project("[sources.a]\nselect = { seed = 4, limit = 6 }\n[sources.b]\nselect = { seed = 4, skip = 6 }")("plan.toml"),
  );
  expect(ids.toSorted()).toEqual([...Array(10).keys()]);
  expect(ids).not.toEqual(ids.toSorted());
});

test.each([
  ["[sources.a]\nselect = { limt = 1 }", /Unknown "sources\.a\.select\.limt"\. Did you mean "limit"/],
  ["[sources.a]\ngroupsize = 2", /Unknown "sources\.a\.groupsize"\. Did you mean "group_size"/],
  ["[sources.a]\nselect.include.id = [1]", /Unknown "sources\.a\.select\.include\.id"\. Did you mean "id[sx]"/],
  ["[source.a]", /Unknown "source"\. Did you mean "sources"/],
  ["[sources.a]\nratio = 0", /sources\.a\.ratio must be above 0/],
  ["[sources.a]\nratio = ", /line 6, column/],
  ['[sources.a]\nenv = "./gone.ts"', /sources\.a: There is no environment/],
  ["[sources.a]\nargs.both = true", /two splits/],
  ["[sources.a]\nselect.include = [1, 99]", /include names what its dataset has not got: id 99/],
  ['[sources.a]\nselect.exclude.idx = ["2:4", "5:3", "10:"]', /exclude names .*: idx 5:3, idx 10:\./],
  [
    '[sources.a]\n[models.judge]\nmodel = "j"\napi_key_var = "sk-123456"',
    /: api_key_var must .* not the key itself\.$/,
  ],
  ["[sources.a]\nselect.skip = 10", /leaves no task/],
  ["[sources.a]\nselect.limit = 5\n[sources.b]\nselect.skip = 4\nheld_out = true", /task 4 of "b" is task 4 of "a"/],
])("the plan %j is refused", async (plan, message) => {
  await expect(idsOf(project(plan)("plan.toml"))).rejects.toThrow(message);
});

const TWO =
  "[sources.a]\ngroup_size = 2\nselect.limit = 4\nsampling.top_p = 0.5\n[sources.b]\ngroup_size = 3\nselect.skip = 7\nheld_out = true";

test("run takes the plan's model and each source's sampling, and summarises by source; a dry run calls nothing", async () => {
  const model = await startModel();
  const at = project(TWO, `model = "m"\nbase_url = "${model.baseUrl}"`);
  const dry = await runCli(["run", at("plan.toml"), "--dry-run"]);
  expect(dry.stdout).toMatch(/^b +\.\/env\.ts +3 +3 +9 +held out\nWould run 17 rollouts of 7 tasks with m\.$/m);
  expect(model.requests).toEqual([]);
  const { status, stdout } = await runCli(["run", at("plan.toml"), "-w", "1"]);
  expect([status, stdout]).toEqual([0, expect.stringMatching(/a +1(\.0+)? .*8 rollouts.*\n.*b +1.*9 rollouts/)]);
  expect(model.requests.filter(({ body }) => body.top_p === 0.5)).toHaveLength(8);
});

async function frozen() {
  const at = project(TWO, 'model = "baseline"\nmodel_revision = "abc"\nhelpers = ["notes.txt"]');
  const { status, stderr } = await runCli(["freeze", at("plan.toml")]);
  expect([status, stderr]).toEqual([0, ""]);
  return { at, manifest: at("plan.frozen.json") };
}

test("a manifest pins tasks and files, moves with its folder, and names each drift", async () => {
  const { at, manifest } = await frozen();
  const text = readFileSync(manifest, "utf8");
  expect(JSON.parse(text)).toMatchObject({
    plan: { model_revision: "abc" },
    tasks: { b: [{ example_id: 7 }, {}, {}] },
  });
  expect(Object.keys(JSON.parse(text).files)).toEqual(["./env.ts", "./grade.ts", "./notes.txt"]);
  const edits = [
    ["grade.ts", (was: string) => `${was}\n`, /the file \.\/grade\.ts has changed/],
    ["notes.txt", () => "new", /the file \.\/notes\.txt has changed/],
    ["rows.jsonl", (was: string) => was.replace("q2", "Q2"), /task 2 of "a" has changed/],
    ["rows.jsonl", (was: string) => `${was}{"question":"more"}`, /task 10 of "b" is new/],
  ] as const;
  for (const [name, edit, message] of edits) {
    const was = readFileSync(at(name), "utf8");
    writeFileSync(at(name), edit(was));
    await expect(idsOf(manifest)).rejects.toMatchObject(refusal("PLAN_DRIFT", message));
    writeFileSync(at(name), was);
  }
  const changed = await runCli(["run", manifest, "--model-revision", "def", "-T", "0"]);
  expect([changed.status, changed.stderr]).toEqual([
    2,
    expect.stringMatching(/revision was abc, and is def; -t, -T and -S/),
  ]);
  appendFileSync(at("notes.txt"), "x");
  expect((await runCli(["freeze", at("plan.toml")])).stderr).toMatch(/holds another manifest/);
  writeFileSync(at("notes.txt"), "");
  renameSync(at(""), at("../moved"));
  expect(await idsOf(at("../moved/plan.frozen.json"))).toHaveLength(7);
});

test("a plan with a credential is not frozen", async () => {
  const { status, stderr } = await runCli(["freeze", project('[sources.a]\nargs.api_key = "sk-123456"')("plan.toml")]);
  expect([status, stderr]).toEqual([2, expect.stringMatching(/holds a credential/)]);
});

test("shards merge, and gaps, overlaps, mixed plans and runs that miss tasks are refused", async () => {
  const { at, manifest } = await frozen();
  const run = async (name: string, index: number, count: number, options = {}, args = {}) => {
    await (await load(manifest, args)).evaluate({
      ...baseline,
      modelRevision: "abc",
      shard: { index, count },
      runDir: at(name),
      ...options,
    });
    return at(name);
  };
  const shards = [await run("3", 3, 3), await run("1", 1, 3), await run("2", 2, 3)];
  expect(await mergeShards(shards, at("all"))).toMatchObject({
    num_examples: 7,
    num_rollouts: 17,
    shard: null,
    sources: { b: { num_rollouts: 9 } },
  });
  expect([
    (await auditRun(at("all"))).problems,
    await auditAgainst(at("all"), manifest),
    await auditAgainst(shards[0], manifest),
  ]).toEqual([[], [], []]);

  const others = [
    [[], /gap: shard 2 of 3/],
    [[shards[2], shards[2]], /overlap/],
    [[await run("half", 2, 2)], /number of shards/],
    [[await run("seed", 2, 3, { envSeed: 1 })], /different runs.*seed/],
    [[await run("part", 2, 3, {}, { held_out: true })], /different runs.*arguments/],
    [[at("all")], /not a shard/],
  ] as const;
  for (const [more, message] of others)
    await expect(mergeShards([...shards.slice(0, 2), ...more], at("bad"))).rejects.toThrow(message);
  await expect(mergeShards(shards, at("all"))).rejects.toMatchObject({ code: "RUN_EXISTS" });

  const short = await runCli(["audit", await run("short", 1, 1, { numExamples: 6 }), "--manifest", manifest]);
  expect([short.status, short.stdout]).toEqual([
    1,
    expect.stringMatching(/Task 9 of "b" .* has 0 rollouts, and the manifest asks for 3/),
  ]);
});

test("freeze makes its folder, and the paths in the manifest lead back from there", async () => {
  const at = project(
    '[sources.a]\nenv = "env.ts"\n[sources.b]\nenv = "./env.js"',
    'model = "m"\nmodel_revision = "of-m"',
  );
  const manifest = at("new/folder/m.json");
  expect(await runCli(["freeze", at("plan.toml"), "-o", manifest, "-m", "other"])).toMatchObject({ status: 0 });
  expect(await idsOf(manifest)).toHaveLength(20);
  expect(JSON.parse(readFileSync(manifest, "utf8")).plan).not.toHaveProperty("model_revision");
});

test("a manifest is the same in another layout, and a broken one is named as such", async () => {
  const { at, manifest } = await frozen();
  await (await load(manifest)).evaluate({ ...baseline, modelRevision: "abc", runDir: at("run") });
  const text = readFileSync(manifest, "utf8");
  writeFileSync(manifest, text.replaceAll("\n", "\r\n\t"));
  expect(await auditAgainst(at("run"), manifest)).toEqual([]);
  for (const broken of ["", text.slice(0, -9)]) {
    writeFileSync(manifest, broken);
    await expect(idsOf(manifest)).rejects.toThrow(/is not valid JSON/);
  }
});

test("the audit names settings that a library call changed, and no run is resumed with another manifest", async () => {
  const { at, manifest } = await frozen();
  const changes = { envSeed: 1, maxTotalTokens: 999, samplingArgs: { temperature: 0 } };
  const options = { ...baseline, ...changes, modelRevision: "abc", runDir: at("run") };
  await (await load(manifest)).evaluate(options);
  expect(await auditAgainst(at("run"), manifest)).toEqual([
    "The run's environment seed is 1, and not 0.",
    "The run's token budget is 999, and not none.",
    `The run's sampling over its sources' own is {"temperature":0}, and not {}.`,
  ]);
  writeFileSync(at("grade.ts"), "export const grade = () => 0;");
  await runCli(["freeze", at("plan.toml"), "--force"]);
  await expect((await load(manifest)).evaluate({ ...options, resume: true })).rejects.toMatchObject({
    code: "RUN_MISMATCH",
  });
  expect((await runCli(["run", manifest, "-b", "http://127.0.0.1:1/v1", "--dry-run"])).stderr).toMatch(
    /in place of the scripted policy/,
  );
});

test("a run is resumed after its source's cap and ratio have changed, and not after its sampling has", async () => {
  const at = project("[sources.a]\n");
  const options = { ...baseline, runDir: at("run"), resume: true };
  await (await load(at("plan.toml"))).evaluate(options);
  appendFileSync(at("plan.toml"), "max_inflight = 2\nratio = 3\n");
  expect((await (await load(at("plan.toml"))).evaluate(options)).metadata.num_resumed).toBe(10);
  appendFileSync(at("plan.toml"), "sampling = { temperature = 0 }\n");
  await expect((await load(at("plan.toml"))).evaluate(options)).rejects.toMatchObject({ code: "RUN_MISMATCH" });
});

test("--models replaces only the entries that it names, and -m baseline leaves the plan's server and revision out", async () => {
  const model = await startModel();
  const server = `base_url = "${model.baseUrl}"`;
  const others = `[models.judge]\nmodel = "j"\n${server}\n[models.user]\nmodel = "u"\n${server}`;
  const at = project("[sources.a]", `model = "m"\nmodel_revision = "of-m"\n${server}\n${others}`);
  writeFileSync(at("env.ts"), ENV.replace("rubric:", 'models: ["judge", "user"], rubric:'));
  const models = JSON.stringify({ user: { model: "u2", client: { baseUrl: model.baseUrl } } });
  const { stdout } = await runCli(["run", at("plan.toml"), "-w", "0", "--json", "-m", "baseline", "--models", models]);
  expect(JSON.parse(stdout)).toMatchObject({
    models: { judge: "j", user: "u2" },
    scripted_policy: true,
    model_revision: null,
  });
});

test.each([
  [["--shard", "1/11"], /11 shards, and only 10 rows/],
  [["--min-inflight", "9", "--max-inflight", "2"], /must be in that order/],
])("a dry run refuses %j as a run would", async (flags, message) => {
  expect((await runCli(["run", project("[sources.a]")("plan.toml"), "--dry-run", ...flags])).stderr).toMatch(message);
});
