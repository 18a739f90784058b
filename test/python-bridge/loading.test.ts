import { chmodSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadEnvironment } from "rollpool";
import { expect, test } from "vitest";
import { refusal } from "../conformance/suite.js";
import { runCli, startCli } from "../support/cli.js";
import { startModel } from "../support/model-server.js";
import { writeFiles } from "../support/program.js";
import { needsPython3, ONE_ROW, pythonFile, SCRIPTED_PY } from "../support/python.js";
import { fixture, scratchDir } from "../support/scratch.js";

needsPython3();

const ACCENTED = `def reward(completions, **_):\n    return [one == "é" for one in completions]${ONE_ROW}`;

test.each([
  ["a byte order mark and CRLF", "env.py", Buffer.from(`\ufeff${ACCENTED.replaceAll("\n", "\r\n")}`)],
  ["a coding line", "env.py", Buffer.from(`# -*- coding: latin-1 -*-\n${ACCENTED}`, "latin1")],
  ["spaces, hyphens and dots in its name", "my env-v1.2 (é).py", Buffer.from(ACCENTED)],
  ["the name of a standard module", "random.py", Buffer.from(ACCENTED)],
  ["a name that rollpool's own side imports", "main.py", Buffer.from(ACCENTED)],
  ["a main block", "env.py", Buffer.from(`${ACCENTED}if __name__ == "__main__":\n    raise SystemExit(1)`)],
])("a file with %s runs", async (_, name, bytes) => {
  const file = join(scratchDir(), name);
  writeFileSync(file, bytes);
  await using env = await loadEnvironment(file);
  expect((await env.score([{ question: "q" }], ["é"])).rollouts).toMatchObject([{ reward: 1 }]);
});

test.each([
  ["import yaml_of_nobody", "MISSING_PACKAGE", /no module "yaml_of_nobody".*pip install.* yaml-of-nobody$/],
  ["x = 1\ndef broken(:", "ENV_LOAD_FAILED", /SyntaxError.*env\.py, line 2/],
  ["x = 1\n1 / 0", "ENV_LOAD_FAILED", /ZeroDivisionError.*env\.py, line 2/],
  ["import os; os._exit(7)", "ENV_LOAD_FAILED", /exited with code 7 while loading/],
])("a module that does %j gets one message", async (code, errorCode, message) => {
  await expect(loadEnvironment(pythonFile(code))).rejects.toMatchObject(refusal(errorCode, message));
});

test("a missing interpreter gets one message, with the command that installs one", async () => {
  const { status, stderr } = await runCli(["eval", SCRIPTED_PY, "-m", "baseline", "--python", "./absent/python"]);
  expect(stderr.match(/There is no Python at ".*absent\/python".*--python.*install python/g)).toHaveLength(1);
  expect(status).toBe(2);
});

test.each(["0", "1"])("with -w %s, what is printed goes to stderr, and leaves --json clean", async (workers) => {
  const findsDeeds = `import sys\nsys.path.append(${JSON.stringify(fixture("trl"))})\nfrom deeds import do\n`;
  const file = pythonFile(`${findsDeeds}print("at import")\ndef reward(**_): do("print"); return [1]${ONE_ROW}`);
  const flags = ["-m", "m", "-b", (await startModel()).baseUrl, "-w", workers, "--json"];
  const { stdout, stderr } = await runCli(["eval", file, ...flags]);
  expect(JSON.parse(stdout)).toMatchObject({ avg_reward: 1 });
  expect(stderr).toMatch(/at import.*from print.*from the descriptor.*from a child/s);
});

/** A project whose module loads only under the interpreter in its folder `venv`. */
function projectWithInterpreter() {
  const code = `import os\nassert os.environ.get("CHOSEN")\ndef reward(completions, **_): return [1] * len(completions)`;
  const cwd = dirname(pythonFile(`${code}${ONE_ROW}`));
  writeFiles(cwd, {
    "venv/bin/python": '#!/bin/sh\nCHOSEN=1 exec python3 "$@"\n',
    "plan.toml": 'model = "m"\n[sources.one]\nenv = "./env.py"\n',
  });
  chmodSync(join(cwd, "venv/bin/python"), 0o755);
  return cwd;
}

test("--python reaches every command, and wins over the active virtual environment", async () => {
  const options = { cwd: projectWithInterpreter(), env: { VIRTUAL_ENV: "/absent" } };
  const python = ["--python", "venv/bin/python"];
  const model = ["-m", "m", "-b", (await startModel()).baseUrl];
  for (const command of [
    ["eval", "env.py", ...model, "--run-dir", "run"],
    ["rescore", "run"],
    ["freeze", "plan.toml"],
    ["run", "plan.frozen.json", ...model],
    ["check", "env.py"],
    ["play", "env.py"],
  ]) {
    const { child, done } = startCli([...command, ...python], options);
    child.stdin.end("reply\n");
    expect(await done, command[0]).toMatchObject({ status: 0 });
  }
  const { output } = startCli(["serve", "env.py", "--port", "0", "-w", "1", ...python], options);
  await expect.poll(() => output.stdout).toMatch(/127\.0\.0\.1:\d+/);
});

test("the active virtual environment's interpreter is the default", async () => {
  const cwd = projectWithInterpreter();
  const command = ["run", "plan.toml", "-b", (await startModel()).baseUrl];
  expect((await runCli(command, { cwd, env: { VIRTUAL_ENV: join(cwd, "venv") } })).status).toBe(0);
  expect((await runCli(command, { cwd, env: { VIRTUAL_ENV: undefined } })).stderr).toContain("AssertionError");
});
