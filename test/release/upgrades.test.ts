// These edit a copy of the stored data, so that it looks as it will after an upgrade.
import { readdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import packageJson from "../../package.json" with { type: "json" };
import { EVAL_BUILT_IN, EVAL_OWN, openProject, rolloutsIn } from "./projects.js";

const CHANGED = `the built-in "qa" has changed between rollpool 0.0.1 and ${packageJson.version}`;

async function projectWithOlder(path: string, changes: object = {}) {
  const project = await openProject("03e6d3d");
  const older = { ...JSON.parse(project.read(path)), versions: { rollpool: "0.0.1", node: "18.0.0" }, ...changes };
  writeFileSync(project.at(path), JSON.stringify(older));
  return project;
}

test("a plan that another version froze runs", async () => {
  const { run, model } = await projectWithOlder("own.frozen.json");
  const { status, stderr } = await run("run", "own.frozen.json");
  expect(status, stderr).toBe(0);
  expect(model.requests).toHaveLength(4);
});

test.each(["score.mjs", "rows.jsonl"])("such a plan still refuses a change to %s", async (name) => {
  const { at, read, run } = await projectWithOlder("own.frozen.json");
  writeFileSync(at(name), `${read(name)}\n`);
  const { status, stderr } = await run("run", "own.frozen.json");
  expect(stderr).toContain(`This is not what was frozen: the file ./${name} has changed.`);
  expect(status).toBe(2);
});

test("a run that another version began is found and resumed", async () => {
  const { expectToResume } = await projectWithOlder("runs/killed/run.json");
  await expectToResume("runs/killed", [...EVAL_OWN, "-R", "-o", "runs"]);
});

test("a frozen plan whose built-in has changed says so once, and what to do", async () => {
  const files = { "builtin:qa/index.js": "older", "builtin:qa/removed.js": "older" };
  const { run } = await projectWithOlder("built-in.frozen.json", { files });
  const { status, stderr } = await run("run", "built-in.frozen.json");
  expect(stderr.split(CHANGED)).toHaveLength(2);
  expect(stderr).toContain("freeze the plan again");
  expect(status).toBe(2);
});

test("a run that is named, and whose built-in has changed, is refused with the reason and still opens", async () => {
  const { at, run, model } = await projectWithOlder("runs/killed-built-in/run.json", { env_hash: "older" });
  const { status, stderr } = await run(...EVAL_BUILT_IN, "-R", "runs/killed-built-in");
  expect(stderr).toContain(CHANGED);
  expect(stderr).toContain("start a new run");
  expect(status).toBe(2);
  expect(model.requests).toEqual([]);
  expect(await rolloutsIn(at("runs/killed-built-in"))).toHaveLength(2);
});

test("a bare -R that finds only such a run says why it cannot resume, and starts afresh", async () => {
  const { at, run } = await projectWithOlder("runs/killed-built-in/run.json", { env_hash: "older" });
  const { status, stderr } = await run(...EVAL_BUILT_IN, "-R", "-o", "runs");
  expect(stderr).toContain(CHANGED);
  expect(stderr).toContain("This one starts afresh.");
  expect(status).toBe(0);
  expect(readdirSync(at("runs")).filter((name) => name.startsWith("qa--"))).toHaveLength(1);
  expect(await rolloutsIn(at("runs/killed-built-in"))).toHaveLength(2);
});

test("such a run does not stand in the way of other settings, or once a new run has replaced it", async () => {
  const { at, run } = await projectWithOlder("runs/killed-built-in/run.json", {
    env_hash: "older",
    created_at: "2020-01-01T00:00:00.000Z",
  });
  for (const flags of [["-R", "-n", "1"], [], ["-R"]]) {
    const { status, stderr } = await run(...EVAL_BUILT_IN, "-o", "runs", ...flags);
    expect(status, stderr).toBe(0);
  }
  expect(readdirSync(at("runs")).filter((name) => name.startsWith("qa--"))).toHaveLength(3);
});
