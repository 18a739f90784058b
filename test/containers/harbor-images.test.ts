import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadRun } from "rollpool";
import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.js";
import { needsPodman } from "../support/containers.js";
import { writeTasks } from "../support/harbor-tasks.js";
import { startModel } from "../support/model-server.js";
import { scratchDir } from "../support/scratch.js";
import { loadTasks } from "./harbor-support.js";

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
  const flags = ["-m", "baseline", "-a", JSON.stringify({ tasks, images }), "-w", "2", "-o", runDir];
  const { stderr } = await runCli(["eval", "harbor", ...flags], { env: { ROLLPOOL_CACHE_DIR: scratchDir() } });
  const { rollouts } = await loadRun(runDir);
  expect(rollouts.map(({ reward }) => reward)).toEqual([1, 1, null, null, null]);
  expect(rollouts[4].error).toEqual({ code: "BUILD_FAILED", message: expect.stringMatching(/"e".*No such 42/s) });
  expect(server.requests.map(({ last }) => last).sort()).toEqual(["bad", "good"]);
  expect(stderr.match(/note: Building the image of \w\./g)).toHaveLength(2);
});

test("a build has its own time limit, and uses none of the rollout's", async (context) => {
  const endless = { ...newDockerfile("RUN sleep 600"), "task.toml": "[environment]\nbuild_timeout_sec = 3" };
  const env = await loadTasks(context, { tasks: writeTasks(scratchDir(), { endless }) });
  const { rollouts } = await env.evaluate({ model: "baseline", timeoutMs: 2000 });
  expect(rollouts[0].error).toMatchObject({ code: "BUILD_FAILED", message: expect.stringContaining("longer than 3 s") });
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
  expect((await run()).stderr).toContain("PLAN_DRIFT");
});
