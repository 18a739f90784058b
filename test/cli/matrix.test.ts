import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gate } from "../conformance/suite.js";
import { runCli, runShell, startCli } from "../support/cli.js";
import { send, startModel } from "../support/model-server.js";
import { entry, project, QA, RUN, readJson, writePlan } from "./matrix-support.js";

const statuses = (stdout: string) => JSON.parse(stdout).entries.map(({ name, status }) => [name, status]);

test("--matrix saves an ordinary run for each model, and ends with the leaderboard", async () => {
  const server = await startModel(({ body, last }) => (body.model === "org/good" ? last : "no"));
  const cwd = project();
  const args = [...QA, "--matrix", "Org-good,org/good", "-b", server.baseUrl, "--run-dir", "m", "--by", "task"];
  const { status, stdout, stderr } = await runCli(args, { cwd });
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/org\/good +1\.000.*\n.*Org-good +0\.000/);
  expect(stdout).toMatch(/^even /m);
  expect(stdout).toMatch(/rollpool view m\n$/);
  expect(readJson(cwd, "m/Org-good/metadata.json")).toMatchObject({ model: "Org-good", avg_reward: 0 });
  expect(readJson(cwd, "m/org-good-2/metadata.json")).toMatchObject({ model: "org/good", avg_reward: 1 });
  expect((await runCli(["audit", "m/org-good-2"], { cwd })).status).toBe(0);

  const again = await runCli(args, { cwd });
  expect(again.stderr).toContain("m already holds a matrix. Add -R");
  expect(server.requests).toHaveLength(8);
});

test("each entry has its own server, key, sampling and price, and no key goes to another's URL", async () => {
  const [common, own, keyless] = [await startModel(), await startModel(), await startModel()];
  const claude = await startModel((_request, response) => send(response, 401, { error: { message: "No key." } }));
  const cwd = project(`base_url = "${common.baseUrl}"\napi_key_var = "COMMON_KEY"
[[matrix]]\nmodel = "m"\nsampling = { temperature = 0 }
${entry("m", own, 'api_key_var = "OWN_KEY"\nsampling = { temperature = 1 }\nprice = { input = 1000, output = 0 }')}
${entry("local", keyless, 'name = "mine"')}
${entry("claude", claude, 'provider = "anthropic"')}`);
  const env = { COMMON_KEY: "key-common", OWN_KEY: "key-own", OPENAI_API_KEY: "key-a", ANTHROPIC_API_KEY: "key-b" };
  const { stdout } = await runCli([...RUN, "--header", "X-Secret: key-header", "-t", "9", "--json"], { cwd, env });
  const keysAt = (server: typeof own) => [...new Set(JSON.stringify(server.requests).match(/key-\w+/g))].sort();
  expect([common, own, keyless, claude].map(keysAt)).toEqual([["key-common", "key-header"], ["key-own"], [], []]);
  expect(common.requests[0]?.body).toMatchObject({ temperature: 0, max_tokens: 9 });
  expect(own.requests[0]?.body).toMatchObject({ temperature: 1, max_tokens: 9 });
  const { entries, leaderboard } = JSON.parse(stdout);
  expect(entries[1].metadata.cost_usd).toBe(0.08);
  expect(entries[3].error.message).toContain("no api_key_var");
  expect(leaderboard.rows.map(({ label }) => label).sort()).toEqual(["m temperature=0", "m temperature=1", "mine"]);
});

test("a silent, a limiting and a dead server hold up no other entry, and Ctrl-C prints what resumes all", async () => {
  const { open, opened } = gate();
  let isLimiting = true;
  const fast = await startModel();
  const silent = await startModel(({ last }) => opened.then(() => last));
  const limiting = await startModel(({ last }, response) => (isLimiting ? send(response, 429, {}) : last));
  const dead = await startModel();
  await dead.close();
  const others = entry("silent", silent) + entry("limiting", limiting) + entry("dead", dead);
  const cwd = project(others + entry("fast", fast));
  const running = startCli(["run", "plan.toml", "-w", "1", "-c", "2", "--run-dir", "m"], { cwd });
  await expect.poll(() => running.output.stderr).toContain("fast: finished, 8/8 rollouts");
  running.child.kill("SIGINT");
  const { status, stderr } = await running.done;
  expect(status).toBe(130);

  open();
  isLimiting = false;
  await dead.restart();
  const resumed = await runShell(stderr.trim().split("\n").at(-1) ?? "", [], { cwd });
  expect(resumed.status, resumed.stderr).toBe(0);
  expect(resumed.stdout.match(/gates: 1 passed/g)).toHaveLength(4);
  expect(fast.requests).toHaveLength(8);
});

test("an entry that fills a host's slots holds up no other", async () => {
  const { open, opened } = gate();
  const server = await startModel(({ body, last }) => (body.model === "slow" ? opened.then(() => last) : last));
  const cwd = project();
  const host = startCli(["serve", "qa", "-a", '{"dataset": "a.jsonl"}', "-c", "2", "-w", "1", "--port", "0"], { cwd });
  await expect.poll(() => host.output.stdout).toMatch(/^http.*\n$/);
  const running = startCli([
    "eval",
    "--connect",
    host.output.stdout.trim(),
    "--matrix",
    "slow,fast",
    "-b",
    server.baseUrl,
  ]);
  await expect.poll(() => running.output.stderr).toContain("fast: finished, 4/4 rollouts");
  open();
  expect((await running.done).status).toBe(0);
});

test("entries that give the same rate do not share it", async () => {
  const server = await startModel();
  const args = [...QA, "-n", "1", "--matrix", "a,b,c", "-b", server.baseUrl, "--requests-per-minute", "0.01"];
  expect((await runCli(args, { cwd: project() })).status).toBe(0);
});

test("after SIGKILL, a bare -R finds the matrix and pays only for what is missing", async () => {
  const { open, opened } = gate();
  const server = await startModel(({ body, last }) =>
    body.model === "slow" && last === "a2" ? opened.then(() => last) : last,
  );
  const cwd = project();
  const args = [...QA, "-b", server.baseUrl, "-c", "1", "--json"];
  const running = startCli([...args, "--matrix", "slow,fast"], { cwd });
  await expect.poll(() => running.output.stderr).toContain("fast: finished");
  await expect.poll(() => server.requests.length).toBe(7);
  running.child.kill("SIGKILL");
  await running.done;
  open();

  const other = await runCli([...args, "--matrix", "slow,fast", "-T", "1", "-R"], { cwd });
  expect(other.stderr).toContain("starts afresh");
  server.requests.length = 0;
  const resumed = await runCli([...args, "--matrix", "fast,slow", "-R"], { cwd });
  expect(resumed.status, resumed.stderr).toBe(0);
  expect(server.requests.map(({ body, last }) => `${body.model} ${last}`)).toEqual(["slow a2", "slow a3"]);
  expect(readdirSync(join(cwd, "outputs"))).toHaveLength(2);
});

test("an entry that cannot start or meets its budget stops alone, and a resume finishes it", async () => {
  const server = await startModel();
  const plan = (limit: number) =>
    entry("fine", server) +
    entry("keyed", server, 'api_key_var = "ITS_KEY"') +
    entry("dear", server, `price = { input = 1000, output = 0 }\nmax_cost = ${limit}`);
  const cwd = project(plan(0.02));
  const args = [...RUN, "-R", "--run-dir", "m", "--json"];
  const first = await runCli(args, { cwd });
  expect(first.status).toBe(2);
  expect(statuses(first.stdout)).toEqual([
    ["fine", "passed"],
    ["keyed", "stopped"],
    ["dear", "stopped"],
  ]);
  expect(first.stderr).toContain("error: keyed: The key variable ITS_KEY is not set.");
  expect(first.stderr).toContain("To resume, run this");
  await runCli(["export", "m", "-o", "junit.xml"], { cwd });
  expect(readFileSync(join(cwd, "junit.xml"), "utf8")).toContain(
    '<testsuite name="keyed" tests="1" failures="0" errors="1"',
  );

  writePlan(cwd, plan(1));
  expect((await runCli(args, { cwd, env: { ITS_KEY: "k" } })).status).toBe(0);
  expect(server.requests).toHaveLength(24);
});

test("what stops every entry is said once, and leaves no folder", async () => {
  const cwd = project();
  const { status, stderr } = await runCli([...QA, "--matrix", "a,b", "-b", "http://127.0.0.1:1", "--shard", "1/9"], {
    cwd,
  });
  expect(status).toBe(2);
  expect(stderr).toBe("error: There are 9 shards, and only 4 rows. Use fewer.\n");
  expect(existsSync(join(cwd, "outputs"))).toBe(false);
});

test("a frozen matrix runs in shards, which merge and pass the audit", async () => {
  const server = await startModel();
  const cwd = project(entry("m", server, "sampling = { top_p = 0.5 }") + entry("n", server));
  const cli = (...args: string[]) => runCli(args, { cwd });
  await cli("freeze", "plan.toml");
  const run = (...args: string[]) => cli("run", "plan.frozen.json", "-w", "0", ...args);
  await run("--shard", "1/2", "--run-dir", "one");
  await run("--shard", "2/2", "--run-dir", "two");
  const merged = await cli("merge", "one", "two", "-o", "whole");
  expect(merged.status, merged.stderr).toBe(0);
  expect((await cli("audit", "whole/m", "--manifest", "plan.frozen.json")).stdout).toContain("8 rollouts, no problems");
  expect((await run("-R", "whole")).status).toBe(0);
  expect(server.requests).toHaveLength(16);
  expect((await run("--matrix", "m,other")).stderr).toContain("This is not what was frozen");
  expect((await run("-T", "1")).stderr).toContain("This is not what was frozen");
});

test("--dry-run lists the entries that --matrix picks, and -m runs one of them alone", async () => {
  const server = await startModel();
  const cwd = project(entry("m", server, 'name = "cold"\nsampling = { temperature = 0 }') + entry("n", server));
  const dry = await runCli([...RUN, "--dry-run", "--matrix", "cold", "--json"], { cwd });
  expect(JSON.parse(dry.stdout).matrix).toMatchObject([{ name: "cold", model: "m", sends_no_key: true }]);
  expect(server.requests).toEqual([]);
  const alone = await runCli([...RUN, "-m", "cold", "--json"], { cwd });
  expect(JSON.parse(alone.stdout)).toMatchObject({ model: "m", sampling_args: { temperature: 0 }, num_rollouts: 8 });
});

test("-m a -m b runs b, and says how to run both", async () => {
  const server = await startModel();
  const { stdout, stderr } = await runCli([...QA, "-m", "a", "-m", "b", "-b", server.baseUrl, "--run-dir", "my run"], {
    cwd: project(),
  });
  expect(stderr).toContain("this runs b. To run both, use --matrix a,b");
  expect(new Set(server.requests.map(({ body }) => body.model))).toEqual(new Set(["b"]));
  expect(stdout).toMatch(/rollpool view 'my run'\n$/);
});

const NOWHERE = { baseUrl: "http://127.0.0.1:1/v1" };
const TWO_WAYS = entry("m", NOWHERE, "sampling = { temperature = 0 }") + entry("m", NOWHERE);

test.each([
  [[...QA, "--matrix", "a,a"], 'has "a" twice'],
  [[...QA, "--matrix", "a,"], "names with commas between them"],
  [[...QA, "--matrix", "a", "-m", "b"], "use --matrix b,a"],
  [[...RUN, "-R", "absent"], "there is no matrix in absent"],
  [[...RUN, "-b", NOWHERE.baseUrl], "each of these has one"],
  [[...RUN, "-T", "1"], "would replace the sampling"],
  [[...RUN, "--fail-on-regression"], "needs --baseline"],
  [[...RUN, "--baseline", "absent"], "no run or matrix in absent"],
])("%j is refused", async (args, message) => {
  const { status, stderr } = await runCli(args, { cwd: project(TWO_WAYS) });
  expect(stderr).toContain(message);
  expect(status).toBe(2);
});

test("an entry that is run alone also says why it sent no key, and what to do", async () => {
  const server = await startModel((_request, response) => send(response, 401, { error: { message: "No key." } }));
  const { status, stderr } = await runCli([...RUN, "-m", "locked"], { cwd: project(entry("locked", server)) });
  expect(status).toBe(2);
  expect(stderr).toContain("Give the entry an api_key_var");
  expect(stderr).not.toContain("Check the client's key");
});

test.for(["--ids=a/1", "--wrong-in"])("run refuses %s, and names the command that has it", async (flag) => {
  const { status, stderr } = await runCli([...RUN, flag], { cwd: project() });
  expect(status).toBe(2);
  expect(stderr).toContain("give the plan to rollpool eval");
});

test("a matrix with groups gives each entry's pass rates in each source", async () => {
  let callsOfA0 = 0;
  const server = await startModel(({ last }) => (last === "a0" && callsOfA0++ === 0 ? "no" : last));
  const args = ["eval", "plan.toml", "--matrix", "x", "-b", server.baseUrl, "-r", "2", "-w", "0"];
  const { stdout, stderr } = await runCli(args, { cwd: project() });
  expect(stdout, stderr).toContain("x  a  pass@1 0.875, pass@2 1.000, pass^2 0.750");
  expect(stdout).toContain("x  b  pass@1 1.000, pass@2 1.000, pass^2 1.000");
});

test("a command that cannot resume the matrix is not offered as the way to", async () => {
  const server = await startModel();
  const cwd = project();
  const args = [...QA, "--matrix", "x", "-b", server.baseUrl, "-R", "--run-dir", "m"];
  expect((await runCli(args, { cwd })).stdout).not.toContain("Pass rates");
  const { status, stderr } = await runCli([...args, "-n", "2"], { cwd });
  expect(status).toBe(2);
  expect(stderr).toContain("cannot be resumed");
  expect(stderr).not.toContain("To resume");
});
