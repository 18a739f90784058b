import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadRun } from "rollpool";
import { expect } from "vitest";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";

const projectOf = (release: string) => fileURLToPath(new URL(`${release}/project`, import.meta.url));

export const RELEASES = readdirSync(new URL(".", import.meta.url)).filter((name) => existsSync(projectOf(name)));

export const EVAL_OWN = ["eval", "./words.mjs", "-m", "echo"];
export const EVAL_BUILT_IN = ["eval", "qa", "-a", '{"dataset":"./rows.jsonl"}', "-m", "echo"];

export async function rolloutsIn(dir: string) {
  const rollouts = [];
  for await (const rollout of await loadRun(dir)) rollouts.push(rollout);
  return rollouts;
}

/** A copy of what a release wrote, with a model server that echoes as the release's did. */
export async function openProject(release: string) {
  const cwd = scratchDir();
  cpSync(projectOf(release), cwd, { recursive: true });
  const model = await startModel();
  const at = (path: string) => join(cwd, path);
  const command = (...args: string[]) => runCli(args, { cwd });
  const run = (...args: string[]) => command(...args, "-b", model.baseUrl, "-w", "1");

  /** The killed run in `dir` keeps its two rollouts, and the model is asked only for the other two. */
  async function expectToResume(dir: string, args: string[]) {
    const saved = await rolloutsIn(at(dir));
    const { status, stderr } = await run(...args);
    expect(status, stderr).toBe(0);
    expect(model.requests.map(({ last }) => last).sort()).toEqual(["café", "doe"]);
    const rollouts = await rolloutsIn(at(dir));
    expect(rollouts.slice(0, 2)).toEqual(saved);
    expect(rollouts.map(({ reward }) => reward)).toEqual([1, 0, 1, 0]);
    const audit = await command("audit", dir);
    expect(audit.status, audit.stdout).toBe(0);
  }

  const read = (path: string) => readFileSync(at(path), "utf8");
  return { at, read, model, command, run, expectToResume };
}
