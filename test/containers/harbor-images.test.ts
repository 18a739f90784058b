import { execFileSync, spawnSync } from "node:child_process";
import { randomInt, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCli, runShell, startCli } from "../support/cli.js";
import { LONGER_ON_RETRY, scaled } from "../support/clocks.js";
import { needsPodman } from "../support/containers.js";
import { writeTasks } from "../support/harbor-tasks.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { loadTasks, rolloutsIn } from "./harbor-support.js";

/** A Dockerfile that has never been built. Its images are removed when the test ends. */
function newDockerfile(rest: string) {
  const label = `rollpool.test=${randomUUID()}`;
  onTestFinished(() => {
    execFileSync("podman", ["image", "prune", "--all", "--force", "--filter", `label=${label}`]);
  });
  return { "environment/Dockerfile": `FROM debian:12\nLABEL ${label}\n${rest}\n` };
}

test("workers build an image once, with the machine's network, and do not repeat a build that failed", async (context) => {
  const images = { "debian:12": needsPodman(context) };
  const server = await startModel();
  const report = (name: string) => `curl -s ${server.baseUrl} -d '{"messages": [{"content": "${name}"}]}'`;
  const good = newDockerfile(`RUN ${report("good")} && mkdir /app`);
  const bad = newDockerfile(`RUN ${report("bad")} && echo "No such $((6 * 7))" && false`);
  const tasks = writeTasks(scratchDir(), { a: good, b: good, c: bad, d: bad, e: bad });
  const runDir = join(scratchDir(), "run");
  const flags = ["-m", "baseline", "-a", JSON.stringify({ tasks, images }), "-w", "2", "--run-dir", runDir];
  const { stderr } = await runCli(["eval", "harbor", ...flags], { env: { ROLLPOOL_CACHE_DIR: scratchDir() } });
  const rollouts = await rolloutsIn(runDir);
  expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1, null, null, null]);
  expect(rollouts[4].error).toEqual({ code: "BUILD_FAILED", message: expect.stringMatching(/"e".*No such 42/s) });
  expect(server.requests.map(({ last }) => last).sort()).toEqual(["bad", "good"]);
  expect(stderr.match(/note: Building the image of \w\./g)).toHaveLength(2);
});

/** A build that never ends, and a way to see whether its step is running. */
function endlessBuild() {
  const seconds = `600.${randomInt(1e9)}`;
  const { "environment/Dockerfile": dockerfile } = newDockerfile(`RUN sleep ${seconds}`);
  // The pattern comes on standard input, or grep would find itself.
  const isRunning = () =>
    spawnSync("sh", ["-c", "grep -qsxzFf - /proc/[0-9]*/cmdline"], { input: seconds }).status === 0;
  return { dockerfile, isRunning };
}

test("a build has its own time limit, and uses none of the rollout's", LONGER_ON_RETRY, async (context) => {
  const { dockerfile, isRunning } = endlessBuild();
  const toml = `[environment]\nbuild_timeout_sec = ${scaled(2500) / 1000}`;
  const tasks = writeTasks(scratchDir(), { endless: { "environment/Dockerfile": dockerfile, "task.toml": toml } });
  const env = await loadTasks(context, { tasks });
  const { rollouts } = await env.evaluate({ model: "baseline", timeoutMs: scaled(2000) });
  expect(rollouts[0].error).toEqual({ code: "BUILD_FAILED", message: expect.stringContaining("build_timeout_sec") });
  expect(isRunning()).toBe(false);
});

test("a build ends when its caller is killed", async (context) => {
  const { dockerfile, isRunning } = endlessBuild();
  const tasks = writeTasks(scratchDir(), { endless: { "environment/Dockerfile": dockerfile } });
  const args = JSON.stringify({ tasks, images: { "debian:12": needsPodman(context) } });
  const env = { ROLLPOOL_CACHE_DIR: scratchDir() };
  const { child } = startCli(["eval", "harbor", "-m", "baseline", "-a", args, "-w", "1"], { env });
  await expect.poll(isRunning, { timeout: 120_000 }).toBe(true);
  child.kill("SIGKILL");
  await expect.poll(isRunning, { timeout: 60_000 }).toBe(false);
});

test("a frozen plan runs a docker_image with its files from anywhere, until a test changes", async (context) => {
  const project = scratchDir();
  const ready = {
    "task.toml": '[environment]\ndocker_image = "vendor/ready:1"\nworkdir = "/app"',
    "environment/Dockerfile": null,
    "environment/seed": "",
    "solution/solve.sh": "mv seed done",
  };
  writeTasks(join(project, "tasks"), { ready });
  const args = `{ tasks = "./tasks", images = { "vendor/ready:1" = "${needsPodman(context)}" } }`;
  writeFileSync(join(project, "plan.toml"), `model = "baseline"\n[sources.ours]\nenv = "harbor"\nargs = ${args}\n`);
  const manifest = join(scratchDir(), "manifest.json");
  const frozen = await runCli(["freeze", join(project, "plan.toml"), "-o", manifest]);
  expect(frozen.status, frozen.stderr).toBe(0);
  const run = () => runCli(["run", manifest, "-w", "0"], { env: { ROLLPOOL_CACHE_DIR: scratchDir() } });
  expect((await run()).stdout).toMatch(/Reward +1\.000/);

  writeFileSync(join(project, "tasks/ready/tests/test.sh"), "echo 1 >/logs/verifier/reward.txt");
  expect((await run()).stderr).toContain('task "ready" of "ours" has changed');
});

// test/docs.test.ts cannot run this example, since its part of CI has no container engine.
test("the manual's example scores 1 with its solution, and 0 with a model that only talks", async (context) => {
  needsPodman(context);
  const { baseUrl } = await startModel();
  const page = readFileSync(new URL("../../docs/harbor.md", import.meta.url), "utf8");
  const written = /```sh\n(.*?)```/s.exec(page)?.[1] ?? "";
  // No test pulls an image, so the local one stands in.
  const args = '{"tasks": "chores"}';
  expect(written).toContain(args);
  const example = written
    .replace("http://127.0.0.1:8080/v1", baseUrl)
    .replace(args, JSON.stringify({ tasks: "chores", images: { "ubuntu:22.04": "localhost/base:1" } }));
  const script = `command=("$@"); npx() { shift; "$\{command[@]}" "$@" -w 0; }\n${example}`;
  const env = { ROLLPOOL_CACHE_DIR: scratchDir(), SCRIPT: script };
  const { stdout, stderr } = await runShell('bash -ec "$SCRIPT" bash "$@"', [], { env });
  expect(stdout, stderr).toMatch(/Reward +1\.000.*Reward +0\.000/s);
});
