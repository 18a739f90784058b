import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadPool } from "../support/backends.js";
import { send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import {
  copyOf,
  edit,
  editLines,
  expectSound,
  filesOf,
  finishedRun,
  loadQuiz,
  QUIZ,
  SERIAL,
  savedRollouts,
  startWriter,
  stopAfter,
  unfinishedRun,
  untimed,
} from "./support.js";

test("3 good rows, 1 errored, 1 torn and 1 missing resume to 6 good rows, averaged over all 6", async () => {
  let replies = ["q0", "wrong", "q1", "refused"];
  const model = await startModel(({ last }, response) => {
    const reply = replies.shift() ?? last;
    return reply === "refused" ? send(response, 400, {}) : reply;
  });
  const { runDir } = await unfinishedRun(6, model.options);
  // The last group loses its second rollout, and the end of its first.
  edit(runDir, "journal.jsonl", (text) => text.split("\n").slice(0, -3).join("\n").slice(0, -40));
  const before = await savedRollouts(runDir);
  expect(before.map(({ reward }) => reward).sort()).toEqual([0, 1, 1, null]);
  model.requests.length = 0;
  replies = [];

  const pool = await loadPool(QUIZ, {}, { numWorkers: 1 });
  const { rollouts, metadata } = await pool.evaluate({ ...SERIAL, ...model.options, runDir, resume: true });
  expect(model.requests.map(({ last }) => last)).toEqual(["q1", "q2", "q2"]);
  expect(rollouts.slice(0, 2)).toEqual(before.slice(0, 2));
  expect(metadata).toMatchObject({ num_rollouts: 6, num_errors: 0, num_resumed: 3, avg_reward: 2.5 / 3 });
  expect(await savedRollouts(runDir)).toEqual(rollouts);
  await expectSound(runDir, 6);
});

test("a finished run reruns only its failed groups, and keeps its id and date", async () => {
  let broken = true;
  const model = await startModel(({ last }, response) => (broken && last === "q1" ? send(response, 400, {}) : last));
  const { env, runDir, metadata: first, rollouts: before } = await finishedRun(model.options);
  expect(first.num_errors).toBe(2);
  broken = false;
  const { rollouts, metadata } = await env.evaluate({ ...SERIAL, ...model.options, runDir, resume: true });
  expect(model.requests.slice(6).map(({ last }) => last)).toEqual(["q1", "q1"]);
  expect(rollouts.filter(({ row }) => row !== 1)).toEqual(before.filter(({ row }) => row !== 1));
  expect(metadata).toMatchObject({ run_id: first.run_id, created_at: first.created_at, num_resumed: 4 });
  await expectSound(runDir, 6);
});

test("resume starts afresh where there is no run yet", async () => {
  const runDir = join(scratchDir(), "a", "b");
  const { metadata } = await (await loadQuiz()).evaluate({ ...SERIAL, runDir, resume: true });
  expect(metadata).toMatchObject({ num_resumed: 0, path_to_save: runDir });
  await expectSound(runDir, 6);
});

describe("a damaged finished run is repaired", () => {
  const results = (change: (lines: string[]) => (string | undefined)[]) => (dir: string) =>
    editLines(dir, "results.jsonl", change);
  const lose = (name: string) => (dir: string) => rmSync(join(dir, name));
  const falsify = (line = "") => line.replace('"reward":1', '"reward":0');
  test.each<[string, (dir: string) => void, number]>([
    ["a changed reward", results((lines) => lines.with(3, falsify(lines[3]))), 4],
    ["a changed id", results((lines) => lines.with(0, lines[0]?.replace('"id":"', '"id":"x') ?? "")), 4],
    ["a lost line, and a change after it", results((lines) => lines.with(5, falsify(lines[5])).slice(1)), 2],
    ["lines in another order", results((lines) => lines.toReversed()), 6],
    ["a repeated line", results((lines) => [lines[0], ...lines]), 6],
    ["other spacing", results((lines) => lines.map((line) => line.replaceAll('":', '": '))), 6],
    ["a torn end", (dir) => edit(dir, "results.jsonl", (text) => text.slice(0, -30)), 4],
    ["no results.jsonl", lose("results.jsonl"), 0],
    ["no metadata.json", lose("metadata.json"), 6],
    ["no index.jsonl", lose("index.jsonl"), 6],
    ["no run.json", lose("run.json"), 6],
    ["a torn metadata.json", (dir) => edit(dir, "metadata.json", (text) => text.slice(0, 50)), 6],
    ["a torn run.json", (dir) => edit(dir, "run.json", (text) => text.slice(0, 50)), 6],
  ])("%s", async (_, damage, kept) => {
    const { env, runDir, rollouts } = await finishedRun();
    damage(runDir);
    const found = filesOf(runDir)["results.jsonl"];
    const { metadata } = await env.evaluate({ ...SERIAL, runDir, resume: true });
    expect(metadata.num_resumed).toBe(kept);
    const setAside = Object.entries(filesOf(runDir)).filter(([name]) => name.startsWith("results.damaged-"));
    expect(setAside.map(([, text]) => text)).toEqual(found && kept < 6 ? [found] : []);
    for (const [name] of setAside) rmSync(join(runDir, name));
    expect(untimed(await savedRollouts(runDir))).toEqual(untimed(rollouts));
    await expectSound(runDir, 6);
  });
});

describe("every kind of run resumes", () => {
  const questions = ["a", "b", "a", "c", "b", "a"];
  const inputs = questions.map((question) => ({ question, answer: "a" }));

  test("generate, with interleaved groups of different sizes", async () => {
    const [env, runDir] = [await loadQuiz(), scratchDir()];
    await expect(env.generate(inputs, { ...SERIAL, runDir, ...stopAfter(6) })).rejects.toMatchObject({ runDir });
    // The second time, the run is already finished.
    for (const kept of [6, 12]) {
      const { rollouts, metadata } = await env.generate(inputs, { ...SERIAL, runDir, resume: true });
      expect(metadata.num_resumed).toBe(kept);
      expect(rollouts.map(({ prompt }) => prompt[0]?.content)).toEqual(questions.flatMap((one) => [one, one]));
      expect(await savedRollouts(runDir)).toEqual(rollouts);
      await expectSound(runDir, 12);
    }
    await expect(env.generate(inputs, { ...SERIAL, rolloutsPerExample: 3, runDir, resume: true })).rejects.toThrow(
      "the number of rollouts (was 12, now 18)",
    );
  });

  test("score, with the same completions only", async () => {
    const [env, runDir] = [await loadQuiz(), scratchDir()];
    const completions = ["a", "a", "x", "x", "x", "a"];
    const options = { runDir, maxConcurrent: 1, resume: true };
    await expect(env.score(inputs, completions, { ...options, ...stopAfter(3) })).rejects.toMatchObject({ runDir });
    await expect(env.score(inputs, questions, options)).rejects.toMatchObject({ code: "RUN_MISMATCH" });
    const { rollouts, metadata } = await env.score(inputs, completions, options);
    expect([metadata.num_resumed, rollouts.map(({ reward }) => reward)]).toEqual([3, [1, 1, 0, 0, 0, 1]]);
    await expectSound(runDir, 6);
  });

  test.each([
    ["row", [0, 1, 2]],
    ["finish", [1, 0, 2]],
  ] as const)("stream in %s order, which yields kept groups too", async (order, expected) => {
    const { env, runDir } = await unfinishedRun(4);
    editLines(runDir, "journal.jsonl", (lines) => lines.slice(5));
    const stream = env.stream({ ...SERIAL, runDir, resume: true, order });
    const rows = [];
    for await (const { rollouts } of stream) rows.push(rollouts[0]?.row);
    expect([rows, (await stream.metadata).num_resumed]).toEqual([expected, 2]);
    await expectSound(runDir, 6);
  });
});

test("a journal cut at any byte, or with any byte changed, resumes to the same results", async () => {
  const { env, runDir } = await unfinishedRun(6);
  const expected = untimed(await savedRollouts(runDir));
  const journal = readFileSync(join(runDir, "journal.jsonl"));
  const starts = Array.from(journal.toString("latin1").matchAll(/^\{"group":/gm), ({ index }) => index);
  const ends = [...starts.slice(1), journal.length];
  const nearHeader = fc
    .tuple(fc.constantFrom(...starts), fc.integer({ min: -2, max: 48 }))
    .map(([start, by]) => Math.max(0, start + by));
  const position = fc.oneof(fc.nat(journal.length - 1), nearHeader);
  const flip = fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 255 }));
  const property = fc.asyncProperty(position, fc.option(flip, { freq: 2 }), async (at, mask) => {
    const dir = copyOf(runDir);
    const damaged = mask ? journal.map((byte, place) => (place === at ? byte ^ mask : byte)) : journal.subarray(0, at);
    writeFileSync(join(dir, "journal.jsonl"), damaged);
    const { metadata } = await env.evaluate({ ...SERIAL, runDir: dir, resume: true });
    // Without its last newline, an entry takes the next header with it.
    if (mask) expect(metadata.num_resumed).toBe(at > 0 && starts.includes(at + 1) ? 2 : 4);
    else expect(metadata.num_resumed).toBe(2 * ends.filter((end) => end <= at).length);
    expect(untimed(await savedRollouts(dir))).toEqual(expected);
    await expectSound(dir, 6);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test.each([
  ["a new run", false],
  ["the resuming of a finished run", true],
])("a death between any two file operations of %s loses nothing that was saved", async (_, resume) => {
  const { env, runDir: finished } = await finishedRun();
  const [runDir, snapshots] = [resume ? finished : scratchDir(), scratchDir()];
  expect(await startWriter({ options: { ...SERIAL, runDir, resume }, snapshots }).ended).toEqual({ code: "done" });
  const whole = await savedRollouts(runDir);
  const kept: number[] = [];
  for (let step = 0; step < readdirSync(snapshots).length; step++) {
    const dir = join(snapshots, String(step));
    if (readdirSync(dir).includes("metadata.json")) expect(await savedRollouts(dir)).toEqual(whole);
    const { rollouts, metadata } = await env.evaluate({ ...SERIAL, runDir: dir, resume: true });
    expect(rollouts.slice(0, metadata.num_resumed)).toEqual(whole.slice(0, metadata.num_resumed));
    await expectSound(dir, 6);
    kept.push(metadata.num_resumed);
  }
  expect(kept.length).toBeGreaterThan(20);
  expect(kept).toEqual(kept.toSorted());
  expect([...new Set(kept)]).toEqual(resume ? [6] : [0, 2, 4, 6]);
});
