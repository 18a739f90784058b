import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { loadEnvironment, loadRun, type RolloutResult } from "rollpool";
import { expect, onTestFinished } from "vitest";
import { auditRun } from "../../dist/src/store/audit.js";
import { fixture, scratchDir } from "../support/scratch.js";

export const QUIZ = fixture("runs/quiz.mjs");
const FINISHED_FILES = ["index.jsonl", "metadata.json", "results.jsonl", "run.json"];
/** Three groups of two, one group at a time, with no server. */
export const SERIAL = { model: "baseline", rolloutsPerExample: 2, maxConcurrent: 1 };

export async function loadQuiz(args: object = {}, id = QUIZ) {
  const env = await loadEnvironment(id, args);
  onTestFinished(() => env.close());
  return env;
}

export async function finishedRun(options: object = {}, args: object = {}) {
  const [env, runDir] = [await loadQuiz(args), scratchDir()];
  return { env, runDir, ...(await env.evaluate({ ...SERIAL, runDir, ...options })) };
}

/** Options that cancel a run once this many rollouts are saved. */
export function stopAfter(rollouts: number) {
  const stop = new AbortController();
  return { signal: stop.signal, onProgress: ({ done }: { done: number }) => done >= rollouts && stop.abort() };
}

export async function unfinishedRun(rollouts: number, options: object = {}, args: object = {}) {
  const [env, runDir] = [await loadQuiz(args), scratchDir()];
  const stopped = env.evaluate({ ...SERIAL, runDir, ...options, ...stopAfter(rollouts) });
  await expect(stopped).rejects.toMatchObject({ code: "CANCELLED", runDir });
  return { env, runDir };
}

export function copyOf(dir: string) {
  const copy = scratchDir();
  cpSync(dir, copy, { recursive: true });
  return copy;
}

export function filesOf(dir: string) {
  return Object.fromEntries(readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), "utf8")]));
}

export function edit(dir: string, name: string, change: (text: string) => string) {
  const before = readFileSync(join(dir, name), "utf8");
  expect(change(before)).not.toBe(before);
  writeFileSync(join(dir, name), change(before));
}

export function editLines(dir: string, name: string, change: (lines: string[]) => (string | undefined)[]) {
  edit(dir, name, (text) => `${change(text.trimEnd().split("\n")).join("\n")}\n`);
}

export async function savedRollouts(dir: string) {
  const rollouts: RolloutResult[] = [];
  for await (const rollout of await loadRun(dir)) rollouts.push(rollout);
  return rollouts;
}

/** What stays the same when a rollout is run again. */
export function untimed(rollouts: RolloutResult[]) {
  return rollouts.map((rollout) => ({ ...rollout, timing: null }));
}

/** The run is finished, tidy, free of errors, and passes its audit. */
export async function expectSound(dir: string, rollouts: number) {
  expect(await auditRun(dir, { noErrors: true })).toEqual({ rollouts, problems: [] });
  expect(readdirSync(dir).sort()).toEqual(FINISHED_FILES);
}

/** `fileBlocks` limits the size of any file that it writes, as a full disk would. */
export function startWriter(job: { args?: object; options: object; snapshots?: string }, fileBlocks?: number) {
  const args = [fixture("runs/writer.mjs"), JSON.stringify(job)];
  const running = fileBlocks
    ? promisify(execFile)("sh", ["-c", `ulimit -f ${fileBlocks} && exec "$@"`, "sh", process.execPath, ...args])
    : promisify(execFile)(process.execPath, args);
  onTestFinished(() => void running.child.kill("SIGKILL"));
  const ended = running.then(
    ({ stdout }) => JSON.parse(stdout),
    ({ signal, stderr }) => ({ signal, stderr }),
  );
  return { child: running.child, ended };
}

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

export const PATIENT = { timeout: 60_000 };
