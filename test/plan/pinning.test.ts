import { chmodSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { freezePlan } from "../../dist/src/plan/freeze.js";
import { readPlan } from "../../dist/src/plan/read.js";
import { refusal } from "../conformance/suite.js";
import { agent, needsBubblewrap } from "../shell/support.js";
import { runCli } from "../support/cli.js";
import { writeFiles } from "../support/program.js";
import { scratchDir } from "../support/scratch.js";

async function load(id: string, args?: object) {
  const env = await loadEnvironment(id, args);
  onTestFinished(() => env.close());
  return env;
}

async function freeze(dir: string, name = "plan.frozen.json") {
  const path = join(dir, name);
  const manifest = await freezePlan(readPlan(join(dir, "plan.toml")), path);
  writeFiles(dir, { [name]: JSON.stringify(manifest) });
  return { path, manifest };
}

const rowsOf = async (path: string) => (await load(path)).getDataset();

/** Three shell tasks that doing nothing fails, and a plan of the first two. */
function shellProject() {
  const dir = scratchDir();
  for (const name of ["a", "b", "unused"]) {
    writeFiles(join(dir, "tasks", name), {
      "task.md": `Do ${name}.`,
      "files/data": "1",
      "verifier/verify.sh": "false",
    });
  }
  writeFiles(dir, {
    "common.sh": "true",
    "plan.toml": '[sources.chores]\nenv = "shell"\nargs = { tasks = "./tasks" }\nselect = { limit = 2 }\n',
  });
  symlinkSync("../../../common.sh", join(dir, "tasks/b/verifier/common.sh"));
  return dir;
}
const weaken = (dir: string) => writeFiles(dir, { "tasks/b/verifier/verify.sh": "exit 0" });

test.for<[string, (dir: string) => void]>([
  ["verify.sh", weaken],
  ["a starting file", (dir) => rmSync(join(dir, "tasks/b/files/data"))],
  ["a file's mode", (dir) => chmodSync(join(dir, "tasks/b/files/data"), 0o755)],
  ["a file that the verifier links to", (dir) => writeFiles(dir, { "common.sh": "exit 0" })],
])("after freezing, a change to %s is drift", async ([, change], context) => {
  needsBubblewrap(context);
  const dir = shellProject();
  const { path } = await freeze(dir);
  writeFiles(dir, { "tasks/unused/verifier/verify.sh": "exit 0" });
  expect(await rowsOf(path)).toHaveLength(2);
  change(dir);
  await expect(rowsOf(path)).rejects.toMatchObject(refusal("PLAN_DRIFT", /frozen: task "b" of "chores" has changed\./));
});

test("a task that is edited after its manifest was loaded is never scored", async (context) => {
  needsBubblewrap(context);
  const dir = shellProject();
  const env = await load((await freeze(dir)).path);
  await env.getDataset();
  weaken(dir);
  const { rollouts } = await env.evaluate((await agent()).options);
  expect(rollouts.map(({ reward }) => reward)).toEqual([0, null]);
  expect(rollouts[1]?.error?.message).toContain('task "b" of "chores" has changed');
});

test("resuming and comparing name the task whose files changed", async (context) => {
  needsBubblewrap(context);
  const dir = shellProject();
  const { options } = await agent();
  const env = await load("shell", { tasks: join(dir, "tasks") });
  const resume = { ...options, runDir: join(dir, "before"), resume: true };
  await env.evaluate(resume);
  weaken(dir);
  await expect(env.evaluate(resume)).rejects.toMatchObject(refusal("RUN_MISMATCH", /the files of the task "b"\./));
  await env.evaluate({ ...options, runDir: join(dir, "after"), numExamples: 2 });
  const { stdout } = await runCli(["compare", "before", "after"], { cwd: dir });
  expect(stdout).toContain('The files of the task "b" changed between the runs.');
  const { metadata } = await env.evaluate({ ...resume, acceptChanges: true });
  expect(metadata.accepted_changes).toMatchObject([{ files: ["b/"] }]);
  await env.evaluate(resume);
});

test("rows keep their hashes, so a manifest and a run that pin no files still work", async (context) => {
  needsBubblewrap(context);
  const dir = shellProject();
  const { path, manifest } = await freeze(dir);
  expect(manifest.tasks.chores?.[0]?.input_hash).toBe("4ce773c62485cd4e0e80140a328fc74f");
  for (const task of manifest.tasks.chores ?? []) delete task.files_hash;
  writeFileSync(path, JSON.stringify(manifest));
  const resume = { ...(await agent()).options, runDir: join(dir, "run"), resume: true };
  await (await load(path)).evaluate(resume);
  for (const file of ["run/run.json", "run/metadata.json"]) {
    const header = JSON.parse(readFileSync(join(dir, file), "utf8"));
    writeFiles(dir, { [file]: JSON.stringify({ ...header, task_hashes: undefined }) });
  }
  expect((await (await load(path)).evaluate(resume)).metadata.num_resumed).toBe(2);
});

function helpersProject(helpers: string[]) {
  const dir = join(scratchDir(), "project [1]");
  writeFiles(dir, {
    "plan.toml": `helpers = ${JSON.stringify(helpers)}\n[sources.echo]\nenv = "echo"\nselect = { limit = 1 }\n`,
    "data/a.txt": "a",
    "data/deep/.b": "b",
    "data/__pycache__/c.pyc": "c",
    "prompts/one.md": "1",
    "prompts/notes.txt": "",
  });
  return dir;
}

test("helpers may name a folder or a glob, whose new, changed and lost files are drift", async () => {
  const dir = helpersProject(["data", "prompts/*.md"]);
  const { path, manifest } = await freeze(dir, "out/pinned.json");
  const own = Object.keys(manifest.files).filter((name) => !name.startsWith("builtin:"));
  expect(own).toEqual(["../data/a.txt", "../data/deep/.b", "../prompts/one.md"]);
  writeFiles(dir, { "prompts/notes.txt": "edited" });
  expect(await rowsOf(path)).toHaveLength(1);
  writeFiles(dir, { "data/deep/.b": "edited" });
  renameSync(join(dir, "prompts/one.md"), join(dir, "prompts/two.md"));
  await expect(rowsOf(path)).rejects.toMatchObject(
    refusal("PLAN_DRIFT", /\.b has changed.*one\.md is gone.*two\.md is new/),
  );
});

test("a manifest does not pin itself", async () => {
  const dir = helpersProject(["."]);
  const first = await freeze(dir, "pinned.json");
  expect((await freeze(dir, "pinned.json")).manifest).toEqual(first.manifest);
  expect(await rowsOf(first.path)).toHaveLength(1);
});

test.each(["missing", "prompts/*.toml", "data/a.txt/*"])(
  "freezing refuses the helper %s, which names no file",
  async (entry) => {
    await expect(freeze(helpersProject([entry]))).rejects.toMatchObject(
      refusal("INVALID_PLAN", /helpers: there is no file/),
    );
  },
);
