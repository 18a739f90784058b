import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment, loadRun } from "rollpool";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { completion } from "../support/model-server.js";
import { checkout } from "../support/program.js";
import { EVAL_BUILT_IN, EVAL_OWN, openProject, RELEASES, rolloutsIn } from "./projects.js";

describe.each(RELEASES)("what %s wrote", (release) => {
  test("a finished run opens with the figures and rollouts that were saved", async () => {
    const { at, read } = await openProject(release);
    const run = await loadRun(at("runs/finished"));
    expect(run.finished).toBe(true);
    const { path_to_save, ...metadata } = JSON.parse(read("runs/finished/metadata.json"));
    expect(run.metadata).toMatchObject(metadata);
    const lines = read("runs/finished/results.jsonl").trim().split("\n");
    expect(await rolloutsIn(at("runs/finished"))).toMatchObject(lines.map((line) => JSON.parse(line)));
  });

  test("a finished run passes an audit against its manifest, and resumes with no model call", async () => {
    const { command, run, model } = await openProject(release);
    const audit = await command("audit", "runs/finished", "--manifest", "own.frozen.json");
    expect(audit.status, audit.stdout + audit.stderr).toBe(0);
    const resumed = await run("run", "own.frozen.json", "-R", "runs/finished");
    expect(resumed.status, resumed.stderr).toBe(0);
    expect(model.requests).toEqual([]);
  });

  test.each(["killed", "killed-plan", "killed-built-in"])("the run %s opens with what it had saved", async (name) => {
    const { at } = await openProject(release);
    expect((await loadRun(at(`runs/${name}`))).finished).toBe(false);
    expect((await rolloutsIn(at(`runs/${name}`))).map(({ reward }) => reward)).toEqual([1, 0]);
  });

  test("a killed run is found and resumed", async () => {
    const { expectToResume } = await openProject(release);
    await expectToResume("runs/killed", [...EVAL_OWN, "-R", "-o", "runs"]);
  });

  test("a killed run of a frozen plan resumes, and then passes an audit against it", async () => {
    const { expectToResume, command } = await openProject(release);
    await expectToResume("runs/killed-plan", ["run", "own.frozen.json", "-R", "runs/killed-plan"]);
    const audit = await command("audit", "runs/killed-plan", "--manifest", "own.frozen.json");
    expect(audit.status, audit.stdout + audit.stderr).toBe(0);
  });

  test("a frozen plan runs the same tasks with the same seeds", async () => {
    const { at, run } = await openProject(release);
    const { status, stderr } = await run("run", "own.frozen.json", "--run-dir", "again");
    expect(status, stderr).toBe(0);
    const tasksIn = async (dir: string) =>
      (await rolloutsIn(at(dir))).map(({ input_hash, seed, reward }) => ({ input_hash, seed, reward }));
    expect(await tasksIn("again")).toEqual(await tasksIn("runs/finished"));
  });

  test("a built-in's run and frozen plan go on, unless its code has changed and they say so", async () => {
    const { read, run, expectToResume } = await openProject(release);
    const resume = [...EVAL_BUILT_IN, "-R", "runs/killed-built-in"];
    const code = readFileSync(join(checkout, "dist/src/catalog/qa/index.js"));
    if (createHash("sha256").update(code).digest("hex") === read("qa.sha256")) {
      await expectToResume("runs/killed-built-in", resume);
      const { status, stderr } = await run("run", "built-in.frozen.json");
      expect(status, stderr).toBe(0);
      return;
    }
    for (const args of [resume, ["run", "built-in.frozen.json"]]) {
      const { status, stderr } = await run(...args);
      expect(stderr).toContain('the built-in "qa" has changed between');
      expect(status).toBe(2);
    }
  });

  async function openEnvironment() {
    const project = await openProject(release);
    const env = await loadEnvironment(project.at("words.mjs"));
    onTestFinished(() => env.close());
    // A reply is filed under its server's address. A client object has one without a fixed port to listen on.
    const create = vi.fn(async () => completion("not from the cache"));
    const client = { baseURL: "https://model.invalid/v1", chat: { completions: { create } } };
    return { ...project, env, client, create };
  }

  test("a reply cache answers with no model call", async () => {
    const { at, env, client, create } = await openEnvironment();
    const options = { model: "echo", rolloutsPerExample: 2, samplingArgs: { temperature: 0.5 } };
    const { metadata, rollouts } = await env.evaluate({ ...options, client, cache: at("cache") });
    expect(create).not.toHaveBeenCalled();
    expect(metadata.cache_hits).toBe(8);
    expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1, 0, 0, 1, 1, 0, 0]);
  });

  test("a feed goes on from its position with the rows that the release gave", async () => {
    const { read, env, client } = await openEnvironment();
    const { options, position, following } = JSON.parse(read("feed.json"));
    const batches = [];
    for await (const batch of env.batches({ ...options, client, position })) {
      batches.push(batch);
      if (batches.length === following.length) break;
    }
    expect(batches).toMatchObject(following);
  });
});
