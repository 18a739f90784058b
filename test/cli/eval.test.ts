import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { runCli, runShell, startCli } from "../support/cli.js";
import { completion, startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { ECHO, evalEcho, resultsIn, stillRunning } from "./saved.js";

describe("a finished run", () => {
  test.each([["-w 0"], ["-w 1"], ["-w 1 --isolation thread"]])(
    "with %s puts only the metadata on stdout, and exits past a timer",
    async (where) => {
      const cwd = scratchDir();
      const pidFile = join(cwd, "pids");
      const args = { chatty: true, leaveTimer: true, pidFile };
      const run = await runCli(evalEcho("baseline", args, "--json", ...where.split(" ")), { cwd });
      const metadata = JSON.parse(run.stdout);
      expect(run.status).toBe(0);
      expect(metadata).toMatchObject({ num_rollouts: 4, avg_reward: 1, scripted_policy: true });
      expect(metadata).toEqual(JSON.parse(readFileSync(join(metadata.path_to_save, "metadata.json"), "utf8")));
      expect(run.stderr).toMatch(/loading the environment.*scoring q3/s);
      expect(run.stderr).toContain("4/4 rollouts, 0 errors, reward 1.000");
      expect(stillRunning(pidFile)).toEqual([]);
    },
  );

  test("is summarised on stdout, with control characters made visible", async () => {
    const model = await startModel(({ last }) => (last === "q1" ? "\x1b[2J\x9bwiped" : last === "q2" ? "no" : last));
    const { status, stdout, stderr } = await runCli(evalEcho(model, { throwOn: "q1" }, "-w", "0", "-r", "2", "-v"));
    expect(status).toBe(1);
    expect(stdout).toContain("4 examples, 8 rollouts, 2 errors");
    expect(stdout).toMatch(/Reward +0\.667 ± 0\.333.*\n +0\.500 if errors count as zero/);
    expect(stdout).toContain("pass@1 0.667, pass@2 0.667");
    expect(stdout).toMatch(/even +0\.500 +± 0\.500 +4 rollouts +0 errors/);
    expect(stdout).toMatch(/REWARD_FAILED in 2 rollouts\n +row 1: .*cannot score \\x1b\[2J\\x9bwiped/);
    expect(stdout).toMatch(/policy +80 in +40 out/);
    expect(stdout).toMatch(/0\.000 +2 +█{15}\n +1\.000 +4 +█{30}\n/);
    expect(stdout).toMatch(/model [\d.<>]+%, environment .*%, scoring .*%, waiting .*%\n\n.*rollpool view \S+\n$/);
    expect(stderr).toMatch(/user:\n +q0\n +assistant:\n +q0/);
    expect(stderr).toMatch(/at .*echo\.mjs:\d+/);
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
  });

  test("calls a baseline a scripted policy, unless it has a server", async () => {
    const model = await startModel();
    const scripted = await runCli(evalEcho("baseline", {}, "-w", "0"));
    const served = await runCli(evalEcho("baseline", {}, "-w", "0", "-b", model.baseUrl));
    expect(scripted.stdout).toContain("scripted policy");
    expect(served.stdout).not.toContain("scripted policy");
    expect(model.requests).toHaveLength(4);
  });

  test("gets a folder of its own, whatever the model is called", async () => {
    const [model, cwd] = [await startModel(), scratchDir()];
    const args = evalEcho(model, {}, "-w", "0", "-m", `../${"é".repeat(300)}/org/Name:v1 *`);
    await Promise.all([runCli(args, { cwd }), runCli(args, { cwd })]);
    const name = expect.stringMatching(/^echo--org-Name-v1--\d{8}-\d{6}--\w{8}$/);
    expect(readdirSync(join(cwd, "outputs"))).toEqual([name, name]);
  });

  test("keeps its status when nobody reads its output", async () => {
    const { child, done, cwd } = startCli(evalEcho("baseline", { chatty: true }, "-w", "0", "--run-dir", "run"));
    child.stdout.destroy();
    child.stderr.destroy();
    expect((await done).status).toBe(0);
    expect(resultsIn(join(cwd, "run"))).toHaveLength(4);
  });

  test("gives a slow reader more than a pipe holds", async () => {
    const args = evalEcho("baseline", { padding: "x".repeat(120_000), leaveTimer: true }, "-w", "0", "--json");
    const script = `"$@" | { until [ -f run/metadata.json ]; do sleep 0.1; done; sleep 0.3; cat; }`;
    const { stdout } = await runShell(script, [...args, "--run-dir", "run"]);
    expect(JSON.parse(stdout).env_args.padding).toHaveLength(120_000);
  });
});

describe("flags", () => {
  test("reach the model", async () => {
    const [model, judge] = [await startModel(), await startModel()];
    const models = { judge: { model: "wise", client: { baseUrl: judge.baseUrl, apiKeyVar: "JUDGE_KEY" } } };
    const flags = "-w 0 -n -1 -c 1 -t 9 -T 0.5 -k MY_KEY -s".split(" ");
    flags.push("-S", '{"temperature":0.25,"extra_body":{"top_k":3}}', "--models", JSON.stringify(models));
    flags.push("--header", "X-One: a:b", "--header", "X-Two:2");
    const env = { MY_KEY: "key-one", JUDGE_KEY: "key-two" };
    expect((await runCli(evalEcho(model, { judged: true }, ...flags), { env })).status).toBe(0);
    expect(model.requests.map((request) => request.last)).toEqual(["q0", "q1", "q2", "q3"]);
    expect(model.load.peak).toBe(1);
    expect(model.requests[0]).toMatchObject({
      body: { model: "stand-in", max_tokens: 9, temperature: 0.25, top_k: 3 },
      headers: { authorization: "Bearer key-one", "x-one": "a:b", "x-two": "2" },
    });
    expect(judge.requests[0]).toMatchObject({ body: { model: "wise" }, headers: { authorization: "Bearer key-two" } });
  });

  test("name the server, whatever the proxy variables say", async () => {
    const [model, proxy] = [await startModel(), await startModel()];
    const { origin } = new URL(proxy.baseUrl);
    const env = { HTTP_PROXY: origin, http_proxy: origin, NO_PROXY: undefined, no_proxy: undefined };
    expect((await runCli(evalEcho(model, {}, "-w", "1"), { env })).status).toBe(0);
    expect([model.requests.length, proxy.requests.length]).toEqual([4, 0]);
  });

  test("reach the run", async () => {
    const tokens = { token_ids: [7], logprobs: { content: [{ logprob: -1 }] } };
    const model = await startModel(({ last }) => completion(last, tokens, { prompt_token_ids: [1, 2] }));
    const flags = `-w 0 --json -o base -n 3 -r 2 -c -1 -C colour,size --split train --shuffle-seed 5 --env-seed -7
      --max-total-tokens 99 --return-tokens --pass-threshold 2 -t 9 -S {"max_completion_tokens":4}`.split(/\s+/);
    const { stdout, cwd } = await runCli(evalEcho(model, {}, ...flags));
    const metadata = JSON.parse(stdout);
    expect(metadata).toMatchObject({
      num_examples: 3,
      rollouts_per_example: 2,
      selection: { split: "train", shuffle_seed: 5 },
      env_seed: -7,
      max_total_tokens: 99,
      pass_at_k: { 1: 0 },
    });
    expect(metadata.sampling_args).toEqual({ max_completion_tokens: 4 });
    const [first] = resultsIn(join(cwd, "base", basename(metadata.path_to_save)));
    expect(first?.state).toEqual({ colour: "red", size: 3 });
    expect(first?.trajectory[0]?.tokens?.completion_ids).toEqual([7]);
  });

  test("time a rollout out in seconds, and shuffle", async () => {
    const model = await startModel(() => new Promise(() => {}));
    const flags = "-w 0 --json --shuffle --timeout 0.05 --max-error-rate 1 --min-reward -5".split(" ");
    const { status, stdout, stderr } = await runCli(evalEcho(model, {}, ...flags));
    expect(JSON.parse(stdout)).toMatchObject({ errors: { TIMEOUT: 4 }, selection: { shuffle_seed: 0 } });
    expect(stderr).toContain("No rollout has a reward, so --min-reward -5 is not met");
    expect(status).toBe(1);
  });

  test.each([
    ["--max-error-rate 0.25 --min-reward 1", 0],
    ["--max-error-rate 0.24", 1],
    ["--max-error-rate 1 --min-reward 1.01", 1],
  ])("%s exits %i when a quarter fail and the rest are right", async (gates, status) => {
    const run = await runCli(evalEcho("baseline", { throwOn: "q1" }, "-w", "0", ...gates.split(" ")));
    expect(run.status).toBe(status);
  });

  test.each([
    ["crashOn", ["--max-worker-attempts", "3"], 3, "WORKER_CRASHED", /^worker-\d+ crashed/m],
    ["spinOn", ["--stall-timeout", "1"], 2, "WORKER_STALLED", /^worker-\d+ stalled.*1000 ms \(--stall-timeout\)/m],
  ])("reach supervision, and %s gets a line", async (trouble, flags, attempts, code, line) => {
    const all = ["-w", "1", "-c", "1", "-n", "1", "--run-dir", "run", ...flags];
    const { status, stderr, cwd } = await runCli(evalEcho("baseline", { [trouble]: "q0" }, ...all));
    expect(status).toBe(1);
    expect(stderr).toMatch(line);
    expect(resultsIn(join(cwd, "run"))).toMatchObject([{ error: { code }, attempts }]);
  });

  test.each([
    ["1", ["worker-1", "worker-2"]],
    ["4096", ["worker-1", "worker-1"]],
  ])("with --max-worker-memory %s, two groups run on %j", async (mebibytes, workers) => {
    const flags = ["-w", "1", "-n", "2", "-c", "1", "--max-worker-memory", mebibytes, "--run-dir", "run"];
    const { status, cwd } = await runCli(evalEcho("baseline", {}, ...flags));
    expect(status).toBe(0);
    expect(resultsIn(join(cwd, "run"))).toMatchObject(
      workers.map((worker_id) => ({ attempts: 1, timing: { worker_id } })),
    );
  });

  test("recycle workers, which -v logs", async () => {
    const flags = "-w 1 -n 2 -c 1 --max-groups-per-worker 1 -v --run-dir run".split(" ");
    const { stderr, cwd } = await runCli(evalEcho("baseline", {}, ...flags));
    expect(stderr).toMatch(/worker-2 ready \(pid \d+\)/);
    expect(resultsIn(join(cwd, "run")).map((one) => one.timing.worker_id)).toEqual(["worker-1", "worker-2"]);
  });
});

test("audit passes a sound run, names what is wrong with another, and refuses what is no run", async () => {
  const { cwd } = await runCli([
    "eval",
    ECHO,
    "-m",
    "baseline",
    "-w",
    "0",
    "-a",
    '{"throwOn":"q1"}',
    "--run-dir",
    "run",
  ]);
  const audit = (...args: string[]) => runCli(["audit", ...args], { cwd });
  expect(await audit("run", "--no-timeouts", "--rewards", "0,1")).toMatchObject({
    status: 0,
    stdout: "run: 4 rollouts, no problems\n",
  });
  expect(await audit("run", "--no-errors")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("REWARD_FAILED"),
  });
  const wrongRewards = await audit("run", "--rewards", "0", "--json");
  expect(wrongRewards.status).toBe(1);
  expect(JSON.parse(wrongRewards.stdout)).toEqual({
    rollouts: 4,
    problems: expect.arrayContaining([expect.stringContaining("reward")]),
  });
  const results = join(cwd, "run", "results.jsonl");
  writeFileSync(results, readFileSync(results, "utf8").replace('"q0"', '"q9"'));
  expect(await audit("run")).toMatchObject({ status: 1, stdout: expect.stringContaining("checksum") });
  expect(await audit("nowhere")).toMatchObject({ status: 2, stderr: expect.stringContaining("nowhere") });
});
