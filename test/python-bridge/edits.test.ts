import { appendFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, test } from "vitest";
import { startCluster } from "../cluster/nodes.js";
import { runCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { needsPython3, ONE_ROW, pythonFile } from "../support/python.js";
import { scratchDir } from "../support/scratch.js";

needsPython3();

/** Returns the folder of a module that imports a file, a package, and another file only once it scores. */
function project() {
  const code = `import helper
from rules import weights
def reward(completions, **_):
    import late
    return [1] * len(completions)${ONE_ROW}`;
  const file = pythonFile(code, {
    "helper.py": "",
    "late.py": "",
    "rules/__init__.py": "",
    "rules/weights.py": "def later():\n    from .deep import table\n",
    "rules/deep/table.py": "",
    "unused.py": "",
    "plan.toml": 'model = "m"\n[sources.one]\nenv = "./env.py"\n[sources.two]\nenv = "py:env"\n',
  });
  return dirname(file);
}

const edit = (dir: string, name: string) => appendFileSync(join(dir, name), "\n# Edited.\n");

test.each(["env.py", "helper.py", "late.py", "rules/__init__.py", "rules/weights.py", "rules/deep/table.py"])(
  "a resume notices an edit of %s, and of no file that is not imported",
  async (name) => {
    const dir = project();
    const options = { ...(await startModel()).options, runDir: scratchDir(), resume: true };
    const run = async () => {
      await using env = await loadEnvironment(join(dir, "env.py"));
      return await env.evaluate(options);
    };
    await run();
    edit(dir, "unused.py");
    expect((await run()).metadata.num_resumed).toBe(1);
    edit(dir, name);
    await expect(run()).rejects.toMatchObject({ code: "RUN_MISMATCH", message: expect.stringContaining(name) });
  },
);

test("a resume of py:module notices an edit", async () => {
  const cwd = project();
  const flags = ["eval", "py:env", "-m", "m", "-b", (await startModel()).baseUrl, "-w", "0"];
  expect((await runCli([...flags, "--run-dir", "run"], { cwd })).status).toBe(0);
  edit(cwd, "late.py");
  expect(await runCli([...flags, "-R", "run"], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("late.py"),
  });
});

test("a frozen plan notices an edit", async () => {
  const cwd = project();
  const run = ["run", "plan.frozen.json", "-b", (await startModel()).baseUrl, "-w", "1"];
  expect(await runCli(["freeze", "plan.toml"], { cwd })).toMatchObject({ status: 0 });
  expect(await runCli(run, { cwd })).toMatchObject({ status: 0 });
  edit(cwd, "rules/deep/table.py");
  expect(await runCli(run, { cwd })).toMatchObject({ status: 2, stderr: expect.stringContaining("table.py") });
});

test("a cluster takes a copy in another folder, and refuses an edited one", async (context) => {
  const cluster = await startCluster(context);
  await cluster.node("first", join(project(), "env.py"));
  await cluster.node("alike", join(project(), "env.py"));
  const edited = project();
  edit(edited, "late.py");
  const { stderr } = await cluster.launch("edited", join(edited, "env.py")).done;
  expect(stderr).toContain('"edited" has other code than "first"');
});
