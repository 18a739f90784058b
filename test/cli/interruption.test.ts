import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, runShell, startCli } from "../support/cli.js";
import { send, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { evalEcho, resultsIn, resumeCommand, stillRunning, textOfFiles } from "./saved.js";

/** Holds the first request for row 2. With `-c 1`, rows 0 and 1 are saved by then. */
async function startHoldingModel() {
  const model = await startModel(({ last }) => (model.requests.length === 3 ? new Promise(() => {}) : last));
  const held = () => expect.poll(() => model.requests.length).toBe(3);
  return { ...model, held, asked: () => model.requests.map((request) => request.last) };
}

test.each([
  ["SIGINT", 130, "1"],
  ["SIGTERM", 143, "0"],
  ["SIGHUP", 129, "1"],
] as const)("%s exits %i with -w %s, and the printed command runs only the rest", async (signal, status, workers) => {
  const [model, cwd] = [await startHoldingModel(), scratchDir()];
  const [pidFile, dir] = [join(cwd, "pids"), "it's a $run"];
  const args = { pidFile, note: 'it\'s "$HOME" `id`\n\\ *' };
  const run = startCli(evalEcho(model, args, "-c1", `--num-workers=${workers}`, "--run-dir", dir, "--json"), { cwd });
  await model.held();
  run.child.kill(signal);
  expect(await run.done).toMatchObject({ status, stdout: "" });
  expect(stillRunning(pidFile)).toEqual([]);

  const resumed = await runShell(resumeCommand(run.output.stderr), [], { cwd });
  expect(JSON.parse(resumed.stdout)).toMatchObject({ num_resumed: 2, avg_reward: 1, env_args: args });
  expect(model.asked()).toEqual(["q0", "q1", "q2", "q2", "q3"]);
  expect(resultsIn(join(cwd, dir)).map((result) => result.row)).toEqual([0, 1, 2, 3]);
});

test("no credential is printed or saved, and the resume command takes each from a variable", async () => {
  const [model, judge, cwd] = [await startHoldingModel(), await startModel(), scratchDir()];
  const models = { judge: { model: "j", client: { baseUrl: judge.baseUrl, headers: { "X-Who": "hush-judge" } } } };
  const args = { judged: true, apiKey: "hush-args", db: "postgres://hush-db@localhost/x" };
  const flags = ["-w", "0", "-c", "1", "-v", "--header", "X-Who: hush-header", "--header", "X-Own: Bearer hush-known"];
  const env = { OPENAI_API_KEY: "hush-key", KNOWN: "hush-known" };
  const server = { baseUrl: `${model.baseUrl}?key=hush-url` };
  const run = startCli(evalEcho(server, args, ...flags, "--models", JSON.stringify(models)), { cwd, env });
  await model.held();
  run.child.kill("SIGINT");
  const { stderr } = await run.done;
  expect(stderr + textOfFiles(cwd)).not.toContain("hush");

  const unset = await runShell(resumeCommand(stderr), [], { cwd, env });
  expect(unset.stderr).toContain("ROLLPOOL_SECRET_1");
  expect(model.requests).toHaveLength(3);

  const secrets = ["url", "args", "db", "header", "judge"].map((name, at) => [
    `ROLLPOOL_SECRET_${at + 1}`,
    `hush-${name}`,
  ]);
  const resumed = await runShell(resumeCommand(stderr), [], { cwd, env: { ...env, ...Object.fromEntries(secrets) } });
  expect(resumed.status).toBe(0);
  expect(resumed.stdout + resumed.stderr + textOfFiles(cwd)).not.toContain("hush");
  expect(model.requests.at(-1)).toMatchObject({
    url: expect.stringContaining("key=hush-url"),
    headers: { "x-who": "hush-header", "x-own": "Bearer hush-known" },
  });
  expect(judge.requests.at(-1)?.headers["x-who"]).toBe("hush-judge");
});

test("a second Ctrl-C does not wait for the environment to close", async () => {
  const model = await startHoldingModel();
  const run = startCli(evalEcho(model, { hangOnClose: true }, "-w", "0", "-c", "1"));
  await model.held();
  run.child.kill("SIGINT");
  await expect.poll(() => run.output.stderr).toContain("Ctrl-C again");
  run.child.kill("SIGINT");
  const { status, stderr } = await run.done;
  expect(status).toBe(130);
  expect(stderr.match(/To resume/g)).toHaveLength(1);
  expect(stderr).not.toContain("did not close");
});

test("Ctrl-C while a worker loads leaves no worker", async () => {
  const cwd = scratchDir();
  const source =
    'import fs from "node:fs"; fs.writeFileSync("pid", String(process.pid)); fs.renameSync("pid", "pids");';
  writeFileSync(join(cwd, "env.mjs"), `${source} for (;;);`);
  const run = startCli(["eval", "env.mjs", "-m", "baseline", "-w", "1"], { cwd });
  await expect.poll(() => existsSync(join(cwd, "pids"))).toBe(true);
  run.child.kill("SIGINT");
  expect((await run.done).status).toBe(130);
  await expect.poll(() => stillRunning(join(cwd, "pids"))).toEqual([]);
});

test.each([["-R"], ["-R --run-dir outputs/job"]])("%s starts a run, and resumes it after SIGKILL", async (flags) => {
  const [model, cwd] = [await startHoldingModel(), scratchDir()];
  const pidFile = join(cwd, "pids");
  const args = evalEcho(model, { pidFile }, "-w", "1", "-c", "1", "--json", ...flags.split(" "));
  const run = startCli(args, { cwd });
  await model.held();
  run.child.kill("SIGKILL");
  expect((await run.done).stderr.includes("starts afresh")).toBe(flags === "-R");
  await expect.poll(() => stillRunning(pidFile)).toEqual([]);

  expect(JSON.parse((await runCli(args, { cwd })).stdout)).toMatchObject({ num_resumed: 2, num_rollouts: 4 });
  expect(model.asked()).toEqual(["q0", "q1", "q2", "q2", "q3"]);
  expect(readdirSync(join(cwd, "outputs"))).toHaveLength(1);
});

test.each([
  ["an exhausted quota", 429, "insufficient_quota", /no quota left/],
  ["an outage", 503, "down", /is not answering/],
])("%s exits 2, and the printed command finishes the run", async (_name, status, code, message) => {
  let healthy = 2;
  const model = await startModel(({ last }, response) =>
    healthy-- > 0 ? last : send(response, status, { error: { code, message: code } }),
  );
  const run = await runCli(evalEcho(model, {}, "-w", "0", "-c", "1", "--max-retries", "0", "--json"));
  expect(run).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
  healthy = 2;
  const resumed = await runShell(resumeCommand(run.stderr), [], { cwd: run.cwd });
  expect(JSON.parse(resumed.stdout)).toMatchObject({ num_resumed: 2, num_errors: 0 });
});

test("a full disk exits 2, and the printed command finishes the run", async () => {
  const args = evalEcho("baseline", { rows: 200 }, "-w", "0", "-c", "1", "--json");
  const run = await runShell('ulimit -f 100; exec "$@"', args);
  expect(run).toMatchObject({ status: 2, stderr: expect.stringContaining("Free some disk space") });
  const metadata = JSON.parse((await runShell(resumeCommand(run.stderr), [], { cwd: run.cwd })).stdout);
  expect(metadata).toMatchObject({ num_rollouts: 200, avg_reward: 1 });
  expect(metadata.num_resumed).toBeGreaterThan(0);
});

test("a deadline exits 2, resumably", async () => {
  const model = await startModel(() => new Promise(() => {}));
  const { status, stderr } = await runCli(evalEcho(model, {}, "-w", "0", "--deadline", "1"));
  expect(status).toBe(2);
  expect(stderr).toContain("deadline of 1 s");
  expect(resumeCommand(stderr)).toContain("--resume");
});

test("a stray exception in process fails the rollout that waits for it, and the run goes on", async () => {
  const { stdout, stderr } = await runCli(evalEcho("baseline", { strayOn: "q2" }, "-w", "0", "-c", "1"));
  expect(stderr).toMatch(/uncaught exception: SyntaxError.*echo\.mjs/s);
  expect(stdout).toMatch(/ENV_ERROR in 1 rollout/);
  expect(stdout).toMatch(/Uncaught +uncaught exception, 1 time: SyntaxError.*\n +at .*echo\.mjs/);
});

test("process.exit in process exits 2, resumably", async () => {
  const { status, stderr } = await runCli(evalEcho("baseline", { crashOn: "q2" }, "-w", "0", "-c", "1"));
  expect(status).toBe(2);
  expect(stderr).toMatch(/ended the process/);
  expect(resumeCommand(stderr)).toContain("--resume");
});
