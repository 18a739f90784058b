import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type BatchOptions, loadEnvironment, loadRun, SingleTurnEnv } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { lockDirectory } from "../../dist/src/core/file-lock.js";
import { auditRun } from "../../dist/src/store/audit.js";
import { baseline, column, MIXED, refusal } from "../conformance/suite.js";
import { readAll, take } from "../support/feeds.js";
import { imagePart, png } from "../support/images.js";
import { startModel } from "../support/model-server.js";
import { runProgram } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

const TRAINER = fileURLToPath(new URL("../fixtures/endless-trainer.mjs", import.meta.url));

/** Feeds of the endless trainer's environment, all on one folder. Each batch has the next two of its seven rows. */
async function setUp() {
  const env = await loadEnvironment(MIXED, { a: { rows: 7 } });
  onTestFinished(() => env.close());
  const runDir = join(scratchDir(), "run");
  const notices: { code: string; message: string }[] = [];
  const common = { ...baseline, batchSize: 4, rolloutsPerExample: 2, runDir, resume: true };
  const feed = (options: Partial<BatchOptions> = {}) =>
    env.batches({ ...common, onNotice: (notice) => notices.push(notice), ...options });
  const saved = async () => readAll(await loadRun(runDir));
  return { env, runDir, feed, saved, notices };
}

function contentsOf(dir: string) {
  return readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), "utf8")]);
}

test("however often a trainer is killed, no batch or task is lost or doubled", async () => {
  const { runDir, saved } = await setUp();
  const received: number[] = [];
  for (const delayMs of [0, 1, 2, 3, 5, 8]) {
    const trainer = spawn(process.execPath, [TRAINER, runDir], { stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void trainer.kill("SIGKILL"));
    let output = "";
    trainer.stdout.on("data", (text) => {
      output += text;
      setTimeout(() => trainer.kill("SIGKILL"), delayMs);
    });
    await once(trainer, "close");
    received.push(...output.trim().split("\n").map(Number));
    expect((await loadRun(runDir)).finished).toBe(false);
    expect((await auditRun(runDir)).problems).toEqual([]);
  }
  const rollouts = await saved();
  expect(new Set(received).size).toBe(received.length);
  expect(rollouts.length).toBeGreaterThan(4 * Math.max(...received));
  expect(column(rollouts, "batch")).toEqual(rollouts.map((_, at) => Math.floor(at / 4)));
  expect(column(rollouts, "row")).toEqual(rollouts.map((_, at) => Math.floor(at / 2) % 7));
});

test("what a killed feed wrote after its last whole batch is not read, and a resume cuts it off", async () => {
  const { runDir, feed, saved } = await setUp();
  await take(feed(), 2);
  const position = readFileSync(join(runDir, "feed-position.json"));
  await take(feed(), 1);
  writeFileSync(join(runDir, "feed-position.json"), position);
  rmSync(join(runDir, "metadata.json"));
  for (const name of ["results", "index", "batches"]) appendFileSync(join(runDir, `${name}.jsonl`), '{"half":');
  expect(await saved()).toHaveLength(8);
  expect(await auditRun(runDir)).toEqual({ rollouts: 8, problems: [] });
  expect(column(await take(feed(), 2), "index")).toEqual([2, 3]);
  expect(await auditRun(runDir)).toEqual({ rollouts: 16, problems: [] });
});

test("a full disk stops the feed at its last saved batch, from which it resumes", async () => {
  const { runDir, feed } = await setUp();
  const limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 40; exec "$@"', "sh", process.execPath, TRAINER, runDir];
  const { stdout, stderr } = await runProgram(".", limited);
  const batches = stdout.trim().split("\n").length;
  expect(JSON.parse(stderr)).toEqual({ code: "SAVE_FAILED", runDir, batches });
  expect(column(await take(feed(), 1), "index")).toEqual([batches]);
  expect(await auditRun(runDir)).toEqual({ rollouts: 4 * (batches + 1), problems: [] });
});

test("a resumed feed knows its position and its last version before its first batch", async () => {
  const { feed } = await setUp();
  await take(feed(), 3);
  const resumed = feed();
  expect(resumed.position).toMatchObject({ batches: 3, policy_version: 3 });
  expect((await take(resumed, 1))[0].rollouts[0].policy_version).toBe(3);
});

test("steering is on disk at once, and a resume keeps it", async () => {
  const { runDir, feed } = await setUp();
  const model = await startModel(() => "1");
  const options = { ...model.options, maxOffPolicySteps: 0 };
  const steered = feed(options);
  for await (const _ of steered) {
    steered.steer({ model: "step-1", samplingArgs: { temperature: 0.25 }, retire: [{ source: "a", example_id: 2 }] });
    expect(JSON.parse(readFileSync(join(runDir, "feed-position.json"), "utf8")).position).toEqual(steered.position);
    break;
  }
  const [{ rollouts }] = await take(feed(options), 1);
  expect(column(rollouts, "row")).toEqual([3, 3, 4, 4]);
  expect(model.requests.at(-1)?.body).toMatchObject({ model: "step-1", temperature: 0.25 });
});

test("a resume waits for a feed that is still finishing", async () => {
  const { runDir, feed } = await setUp();
  await take(feed(), 1);
  const release = await lockDirectory(runDir, new AbortController().signal);
  writeFileSync(join(runDir, "metadata.json.tmp"), "");
  setTimeout(release, 1500);
  expect(column(await take(feed(), 1), "index")).toEqual([1]);
});

test("an older position moves the later batches aside, and says so", async () => {
  const { runDir, feed, saved, notices } = await setUp();
  const first = feed();
  const kept = await take(first, 2);
  const undone = await take(feed(), 3);
  const again = await take(feed({ position: first.position }), 1);
  expect(again[0].index).toBe(2);
  expect(column(again[0].rollouts, "row")).toEqual(column(undone[0].rollouts, "row"));
  expect(await saved()).toEqual([...kept, ...again].flatMap(({ rollouts }) => rollouts));
  expect((await auditRun(runDir)).problems).toEqual([]);
  expect(notices).toEqual([refusal("BATCHES_UNDONE", /back to batch 2\. The 3 later batches were moved to/)]);
  const aside = contentsOf(runDir).filter(([name]) => name.includes(".undone-"));
  const [batches, results] = aside.map(([, text]) => JSON.parse(`[${text.trim().replaceAll("\n", ",")}]`));
  expect(column(batches, "index")).toEqual([2, 3, 4]);
  expect(results).toEqual(undone.flatMap(({ rollouts }) => rollouts));
});

test("a position that is ahead of the record leaves a gap, and says so", async () => {
  const { runDir, feed, saved, notices } = await setUp();
  await take(feed(), 1);
  const unsaved = feed({ runDir: undefined, resume: false });
  await take(unsaved, 3);
  await take(feed({ position: unsaved.position }), 1);
  expect(column(await saved(), "batch")).toEqual([0, 0, 0, 0, 3, 3, 3, 3]);
  expect(column(notices, "code")).toEqual(["BATCHES_MISSING"]);
  expect((await auditRun(runDir)).problems).toEqual([]);
});

test.each([
  [{ resume: false }, "RUN_EXISTS", /already holds a run/],
  [{ rolloutsPerExample: 4 }, "RUN_MISMATCH", /group size/],
  [{ shuffleSeed: 1 }, "RUN_MISMATCH", /The run in .* cannot be resumed.*shuffleSeed/],
  [{ envSeed: 1 }, "RUN_MISMATCH", /seed/],
])("a feed with %o is refused, and changes nothing", async (options, code, message) => {
  const { runDir, feed } = await setUp();
  await take(feed(), 2);
  const before = contentsOf(runDir);
  await expect(take(feed(options), 1)).rejects.toMatchObject(refusal(code, message));
  expect(contentsOf(runDir)).toEqual(before);
});

test("a feed and an evaluation do not resume each other, and only one feed writes at a time", async () => {
  const { env, runDir, feed } = await setUp();
  const madeEarly = feed();
  for await (const _ of feed()) {
    await expect(take(feed(), 1)).rejects.toMatchObject({ code: "RUN_LOCKED" });
    break;
  }
  await expect(take(madeEarly, 1)).rejects.toMatchObject(refusal("RUN_MISMATCH", /Another feed has written/));
  await expect(env.evaluate({ ...baseline, runDir, resume: true })).rejects.toMatchObject(
    refusal("RUN_MISMATCH", /a feed's record/),
  );
  const evaluated = join(runDir, "..", "evaluated");
  await env.evaluate({ ...baseline, runDir: evaluated });
  await expect(take(feed({ runDir: evaluated }), 1)).rejects.toMatchObject(refusal("RUN_MISMATCH", /not a feed/));
  expect(() => feed({ runDir: undefined })).toThrow("resume needs a runDir");
});

test.each([
  ["results.jsonl", (path: string) => truncateSync(path, 100), /has 100 bytes, and the feed saved/],
  ["results.jsonl", (path: string) => appendFileSync(path, "\n"), /bytes, and the feed saved/],
  ["feed-position.json", (path: string) => rmSync(path), /has lost its feed-position/],
  ["feed-position.json", (path: string) => writeFileSync(path, "{"), /not a JSON object/],
])("a resume refuses a damaged %s", async (name, damage, message) => {
  const { runDir, feed } = await setUp();
  await take(feed(), 2);
  damage(join(runDir, name));
  await expect(take(feed(), 1)).rejects.toMatchObject(refusal("RUN_UNREADABLE", message));
});

test("audit finds a summary that its rollouts do not give", async () => {
  const { runDir, feed } = await setUp();
  await take(feed(), 2);
  const path = join(runDir, "batches.jsonl");
  writeFileSync(path, readFileSync(path, "utf8").replace('"avg_reward":1', '"avg_reward":2'));
  expect((await auditRun(runDir)).problems).toEqual([
    "batches.jsonl batch 0 has avg_reward 2, but its results give 1.",
  ]);
});

test("a feed that fails is left unfinished, or leaves nothing if it saved nothing", async () => {
  const { runDir, feed } = await setUp();
  let reply = "no number";
  const model = await startModel(() => reply);
  const options = { ...model.options, maxUnusableGroups: 3, maxOffPolicySteps: 0 };
  await expect(take(feed(options), 1)).rejects.toMatchObject({ code: "NO_USABLE_GROUPS" });
  expect(existsSync(runDir)).toBe(false);
  reply = "1";
  await take(feed(options), 1);
  reply = "no number";
  await expect(take(feed(options), 1)).rejects.toMatchObject({ code: "NO_USABLE_GROUPS", runDir });
  expect(await loadRun(runDir)).toMatchObject({ finished: false, metadata: { num_rollouts: 4 } });
});

test("staleness is how many versions before its batch a rollout began", async () => {
  const { feed } = await setUp();
  const batches = await take(feed({ maxOffPolicySteps: 2 }), 4);
  const expected = batches.map(
    ({ index, rollouts }) => index - Math.min(...rollouts.map((one) => one.policy_version ?? 0)),
  );
  expect(batches.map(({ summary }) => summary.max_staleness)).toEqual(expected);
  expect(batches[1].summary.avg_staleness).toBe(1);
});

test("a group's image is saved once, and is read back in each rollout", async () => {
  const prompt = [{ role: "user", content: [imagePart(png("cat"))] }];
  const env = await loadEnvironment(
    new SingleTurnEnv({ dataset: [{ prompt }], rubric: { one: () => 1 }, baseline: () => "" }),
  );
  onTestFinished(() => env.close());
  const runDir = scratchDir();
  const batches = await take(env.batches({ ...baseline, batchSize: 3, rolloutsPerExample: 3, runDir }), 2);
  expect(readFileSync(join(runDir, "results.jsonl"), "utf8").match(/data:image/g)).toHaveLength(2);
  expect(await readAll(await loadRun(runDir))).toEqual(batches.flatMap(({ rollouts }) => rollouts));
  expect((await auditRun(runDir)).problems).toEqual([]);
});

test("steering that a record could not keep is refused: a secret, or any once the loop is left", async () => {
  const { runDir, feed } = await setUp();
  const steered = feed();
  const secret = { samplingArgs: { extra_body: { api_key: "sk-not-for-disk" } } };
  for await (const _ of steered) {
    expect(() => steered.steer(secret)).toThrow(/hold a secret/);
    steered.steer({ samplingArgs: { max_tokens: 5, stop_token: "<end>" } });
    break;
  }
  expect(() => steered.steer({ retire: [1] })).toThrow(/has ended/);
  expect(JSON.stringify(contentsOf(runDir))).not.toContain("sk-not-for-disk");
});

test("a single-turn task that is made from its seed gets no notice of reseeding", async () => {
  const env = await loadEnvironment(
    new SingleTurnEnv({
      dataset: () => [{ prompt: "Double it." }],
      opening: ({ seed }) => String(seed),
      rubric: { one: () => 1 },
      baseline: () => "1",
    }),
  );
  onTestFinished(() => env.close());
  const notices: unknown[] = [];
  const options = { ...baseline, batchSize: 2, rolloutsPerExample: 2, reseedEachPass: true };
  const batches = await take(env.batches({ ...options, onNotice: (notice) => notices.push(notice) }), 3);
  expect(new Set(batches.map(({ rollouts }) => rollouts[0].seed)).size).toBe(3);
  expect(notices).toEqual([]);
});
