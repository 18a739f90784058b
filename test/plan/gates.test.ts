import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { entry, project, QA, RUN, readJson, writePlan } from "../cli/matrix-support.js";
import { runCli } from "../support/cli.js";
import { completion, send, startModel } from "../support/model-server.js";

const failures = (stderr: string) => stderr.match(/(?<=^failed: ).*/gm) ?? [];
const top = (server: { baseUrl: string }) => `model = "m"\nbase_url = "${server.baseUrl}"\n`;

test("each missed floor and limit is named, and a changed gate is checked again without a call", async () => {
  const server = await startModel(({ last }, response) => {
    if (last === "b0") return send(response, 400, { error: { message: "No." } });
    return last === "b1" ? completion("cut", { finish_reason: "length" }) : last;
  });
  const cwd = project(`${top(server)}[gates]\nmin_reward = 0.9\nmax_error_rate = 0.2\nmax_truncation_rate = 0.3
[gates.sources.a]\nmin_reward = 1\n[gates.sources.b]\nmin_metrics = { correct = 0.7 }`);
  const args = [...RUN, "-R", "--run-dir", "run"];
  const { status, stderr } = await runCli(args, { cwd });
  expect(failures(stderr)).toEqual([
    "Over all sources, the mean reward is 0.857142857143, and gates.min_reward is 0.9.",
    'In "b", 1 of 4 rollouts (25%) ended in an error, and gates.max_error_rate is 0.2. Add -R to run them again.',
    'In "b", 1 of 3 rollouts (33.3%) were truncated, and gates.max_truncation_rate is 0.3.',
    'In "b", the mean "correct" is 0.666666666667, and gates.sources.b.min_metrics.correct is 0.7.',
  ]);
  expect(status).toBe(1);
  expect(readJson(cwd, "run/gates.json").verdicts).toHaveLength(7);

  writePlan(cwd, `${top(server)}[gates.sources.b]\nmax_error_rate = 0.25`);
  expect((await runCli(args, { cwd })).status).toBe(0);
  expect(server.requests.slice(8).map(({ last }) => last)).toEqual(["b0"]);
});

test("no gate passes on a source in which every rollout failed, whatever errors are allowed", async () => {
  const server = await startModel(({ last }, response) => (last[0] === "b" ? send(response, 400, {}) : last));
  const gates = "[gates]\nmax_error_rate = 1\nmax_truncation_rate = 1\n[gates.sources.b]\nmin_reward = 0";
  const { status, stderr } = await runCli(RUN, { cwd: project(top(server) + gates) });
  expect(failures(stderr)).toEqual([
    expect.stringContaining("nothing was scored"),
    expect.stringContaining("max_truncation_rate is not met"),
    expect.stringContaining("gates.sources.b.min_reward is not met"),
  ]);
  expect(status).toBe(1);
});

test("a floor does not pass on the few rollouts in which its metric did not throw", async () => {
  const server = await startModel();
  const cwd = project(`${top(server)}[gates]\nmin_metrics = { style = 1 }\n[sources.c]\nenv = "./c.mjs"`);
  writeFileSync(
    join(cwd, "c.mjs"),
    `import { SingleTurnEnv } from "rollpool";
const style = ({ text }) => { if (text !== "x") throw new Error("down"); return 1; };
export default new SingleTurnEnv({ dataset: [{ question: "x" }, { question: "y" }], rubric: { one: () => 1, style: { weight: 0, score: style } } });`,
  );
  const { stderr } = await runCli(RUN, { cwd });
  expect(failures(stderr)).toEqual([expect.stringMatching(/min_metrics.style is not met. The metric failed in 1 /)]);
});

test("an entry's gates are laid over the plan's, and a source that is left out is said to be", async () => {
  const server = await startModel(({ last }) => (last === "a0" ? "no" : last));
  const entries = entry("strict", server) + entry("lenient", server, "gates.sources.a.min_reward = 0.5");
  const cwd = project(`${entries}[gates.sources]\na.min_reward = 1\nb.min_reward = 1`);
  const { stderr } = await runCli([...RUN, "--source", "a"], { cwd });
  expect(failures(stderr)).toEqual([expect.stringMatching(/^strict: .*gates.sources.a.min_reward is 1/)]);
  expect(stderr).toContain('note: lenient: No row of "b" was run');
});

test.each([
  ["[gates.sources.aa]\nmin_reward = 1", 'The plan has no source "aa". Did you mean "a"?'],
  ["[gates]\nmin_metrics = { corect = 1 }", 'No source has a metric "corect". Did you mean "correct"?'],
  ["[[matrix]]\ngates.sources.a.min_metrics.corect = 1", "matrix[0].gates.sources.a.min_metrics: That source has no"],
  ["[gates]\nmax_error_rate = 5", "must be 1 or less"],
  ["[[matrix]]\nsampeling = {}", 'Did you mean "sampling"?'],
  ['[[matrix]]\nname = "x"\n[[matrix]]\nname = "x"', 'Two entries of the matrix are named "x"'],
  ['[[matrix]]\napi_key_var = "sk-secret"', "and not the key itself."],
])("a plan with %j is refused before any call", async (part, message) => {
  const server = await startModel();
  const { status, stderr } = await runCli(RUN, { cwd: project(top(server) + part) });
  expect(stderr).toContain(message);
  expect(status).toBe(2);
  expect(server.requests).toEqual([]);
});

test("a baseline is one run for all entries, or a matrix that is matched by name", async () => {
  let broken = "";
  const server = await startModel(({ body, last }) => (body.model === broken ? "no" : last));
  const cwd = project("", 8);
  const cli = (...args: string[]) => runCli([...QA, "-b", server.baseUrl, ...args], { cwd });
  await cli("--matrix", "x,y", "--run-dir", "old");
  broken = "y";
  const gated = (baseline: string, ...args: string[]) => cli("--baseline", baseline, "--fail-on-regression", ...args);

  const byName = await gated("old", "--matrix", "y,x,added");
  expect(failures(byName.stderr)).toEqual([expect.stringMatching(/^y: .*--fail-on-regression/)]);
  expect(byName.stderr).toContain("note: added: It is not in --baseline");
  expect(failures((await gated("old/x", "--matrix", "y,z")).stderr)).toEqual([expect.stringMatching(/^y: /)]);
  expect((await gated("old", "-m", "y")).status).toBe(1);
  expect((await gated("old", "-m", "x", "--by", "task")).stdout).toMatch(/^odd /m);
  expect((await gated("old", "-m", "x", "-a", '{"dataset": "b.jsonl"}')).status).toBe(1);

  server.requests.length = 0;
  expect((await gated("old", "--matrix", "x,renamed")).stderr).toContain("has no entry renamed");
  expect((await gated("old", "--matrix", "x,y", "-R", "old")).stderr).toContain("the folder that this run is saved in");
  expect(server.requests).toEqual([]);
});
