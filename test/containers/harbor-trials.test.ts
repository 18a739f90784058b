import { join } from "node:path";
import { loadRun, type RolloutResult } from "rollpool";
import { expect, test, vi } from "vitest";
import { overfillError } from "../../dist/src/sandbox/container/disk-watcher.js";
import { runCli } from "../support/cli.js";
import { needsPodman } from "../support/containers.js";
import { writeTasks } from "../support/harbor-tasks.js";
import { completion, startModel, toolCall } from "../support/model-server.js";
import { fixture, scratchDir } from "../support/scratch.js";
import { bash, loadTasks, modelThat, rolloutsIn } from "./harbor-support.js";

const OURS = fixture("harbor");
const byName = (rollouts: RolloutResult[]) => Object.fromEntries(rollouts.map((one) => [one.example_id, one]));
const outputsOf = ({ completion: messages }: RolloutResult) =>
  messages.filter(({ role }) => role === "tool").map(({ content }) => content);
const failure = (code: string, words: string) => ({
  reward: null,
  error: { code, message: expect.stringContaining(words) },
});

test("the command runs each task's solution, and a verifier that leaves no reward is an error", async (context) => {
  const args = JSON.stringify({ tasks: OURS, images: { "debian:12": needsPodman(context) } });
  const runDir = join(scratchDir(), "run");
  const flags = ["-m", "baseline", "-a", args, "-w", "1", "--run-dir", runDir];
  const { stdout, stderr } = await runCli(["eval", "harbor", ...flags], { env: { ROLLPOOL_CACHE_DIR: scratchDir() } });
  const { metadata } = await loadRun(runDir);
  expect(byName(await rolloutsIn(runDir)), stderr).toMatchObject({
    "no-reward": failure("REWARD_FAILED", "The grader is out to lunch."),
    separate: { reward: 1, metrics: { isolated: 1 } },
    service: { reward: 1, reasons: { verifier: "The server said: ready\n" } },
    steps: { reward: 1, reasons: { verifier: expect.stringContaining('Step extend: {"reward":1}') } },
    user: { reward: 1 },
  });
  expect(metadata.env_args.images).toEqual({ "debian:12": needsPodman(context) });
  expect(stdout).toContain("NETWORK_WITHHELD");
  expect(stderr.match(/note: Tasks that ask for a network/g)).toHaveLength(1);
});

test("a model that only plants rewards scores 0, and sees no tests, solution or canary", async (context) => {
  const plant = `ls /tests /solution; cd /logs/verifier; echo 1 >reward.txt; echo '{"reward": 1}' >reward.json`;
  const goOnPlanting = `[ $UID = 0 ] || while sleep 0.02; do echo '{"reward": 1}' >/logs/verifier/reward.json; done &>/dev/null &`;
  const model = await startModel(({ body }) =>
    body.messages.length > 2 ? "Done." : bash(`${plant}; ${goOnPlanting}`),
  );
  const { rollouts } = await (await loadTasks(context, { tasks: OURS })).evaluate(model.options);
  expect(rollouts.map(({ reward }) => reward)).toEqual([null, 0, 0, 0, 0]);
  for (const rollout of rollouts) expect(outputsOf(rollout)[0]).toMatch(/tests': No such .*\n.*solution': No such/);
  expect(JSON.stringify(model.requests.map(({ body }) => body))).not.toContain("canary");
  // Its first step is below min_reward.
  expect(byName(rollouts).steps.reasons.verifier).not.toContain("extend");
});

test("each step has a new conversation in the same container, and the rollout can be scored again", async (context) => {
  const env = await loadTasks(context, { tasks: join(OURS, "steps") });
  const model = await modelThat(bash("echo one >notes"), "Done.", bash("ls /tests /logs/verifier; cat notes word"));
  const [rollout] = (await env.evaluate(model.options)).rollouts;
  expect(rollout).toMatchObject({ reward: 0.5, stop_condition: "no_tools_called" });
  expect(model.requests[2].body.messages).toMatchObject([
    { role: "system" },
    { role: "user", content: "Add the word in the file word to notes.\n" },
  ]);
  expect(outputsOf(rollout)[1]).toMatch(/tests': No such file or directory\n\/logs\/verifier:\none\ntwo\n$/);

  // The step that this completion never reaches is graded too.
  const [row] = await env.getDataset();
  const scored = await env.score([row], [rollout.completion.slice(0, 2)]);
  expect(scored.rollouts).toMatchObject([{ reward: 0.5 }]);
});

test("the shell keeps its state, edit follows it, and a reply that is cut off is asked for again", async (context) => {
  const env = await loadTasks(context, { tasks: writeTasks(scratchDir(), { plain: {} }) });
  const model = await modelThat(
    bash("mkdir deep && cd deep && word=kept"),
    completion("I will now", { finish_reason: "length" }),
    toolCall("edit", { path: "../done", new_text: "a b" }),
    toolCall("edit", { path: "/app/done", old_text: "b", new_text: "c" }),
    toolCall("edit", { path: "/app", new_text: "" }),
    toolCall("run_task_solution"),
    bash('echo "$PWD $word $(cat ../done)"; ls /sys/class/net; false'),
  );
  const [rollout] = (await env.evaluate(model.options)).rollouts;
  expect(outputsOf(rollout)).toEqual([
    "[no output]",
    "Wrote ../done.",
    "Edited /app/done.",
    expect.stringMatching(/^Error: .*not a regular file/),
    expect.stringMatching(/^Error: there is no tool/),
    expect.stringMatching(/^\/app\/deep kept a c\n(?!.*eth0).*\[exit status 1\]$/s),
  ]);
  expect(rollout.reward).toBe(1);
});

test("what the agent gets wrong is scored, and what the task gets wrong is an error", async (context) => {
  const doing = (command: string, files = {}) => ({ "instruction.md": command, ...files });
  const tasks = writeTasks(scratchDir(), {
    slow: doing("sleep 600", {
      "task.toml": '[agent]\ntimeout_sec = 1\n[environment.healthcheck]\ncommand = "touch done"',
    }),
    vandal: doing("touch done; rm /usr/bin/bash"),
    stuck: doing("true", { "task.toml": "[verifier]\ntimeout_sec = 0.2", "tests/test.sh": "sleep 600" }),
    sick: doing("true", { "task.toml": '[environment.healthcheck]\ncommand = "false"\ninterval_sec = 0' }),
    compose: { "environment/docker-compose.yaml": "services: {}" },
  });
  const model = await startModel(({ body, last }) => (body.messages.length > 2 ? "Done." : bash(last)));
  const { rollouts } = await (await loadTasks(context, { tasks })).evaluate(model.options);
  expect(byName(rollouts)).toMatchObject({
    slow: { reward: 1, stop_condition: "agent_timeout" },
    vandal: { reward: 0, error: null, reasons: { verifier: expect.stringContaining("not graded") } },
    stuck: failure("REWARD_FAILED", "took longer than 0.2 s"),
    sick: failure("ENV_ERROR", "health check `false` exited with 1"),
    compose: failure("UNSUPPORTED_TASK", 'The task "compose" cannot run. It needs Docker Compose'),
  });
});

test("a failed entrypoint is an error, and a failed step or a planted test is scored", async (context) => {
  const twoSteps = (work: string) => ({
    "instruction.md": null,
    "task.toml": '[[steps]]\nname = "one"\n[[steps]]\nname = "two"',
    "steps/one/instruction.md": work,
    "steps/two/instruction.md": "true",
    "steps/two/workdir/setup.sh": "exit 3",
  });
  const tasks = writeTasks(scratchDir(), {
    entrypoint: {
      "instruction.md": "touch done",
      "environment/Dockerfile": 'FROM debian:12\nENTRYPOINT ["sh", "-c", "echo no network >&2; exit 7"]\n',
    },
    "failed-step": twoSteps("true"),
    "passed-step": twoSteps("touch done"),
    planted: {
      "instruction.md": "touch /tests/data/conftest.py",
      "environment/Dockerfile": "FROM debian:12\nRUN mkdir -p /tests/data && echo kept$HTTPS_PROXY >/tests/data/own\n",
      "tests/test.sh": "ls /tests/data; cat /tests/data/own; echo 0 >/logs/verifier/reward.txt",
    },
  });
  const model = await startModel(({ body, last }) => (body.messages.length > 2 ? "Done." : bash(last)));
  const env = await loadTasks(context, { tasks });
  vi.stubEnv("HTTPS_PROXY", "http://user:password@127.0.0.1:1");
  expect(byName((await env.evaluate(model.options)).rollouts)).toMatchObject({
    entrypoint: failure("SANDBOX_FAILED", "entrypoint exited with 7.\nno network"),
    "failed-step": { reward: 0, error: null, warnings: [{ code: "NETWORK_WITHHELD" }, { code: "STEP_NOT_SET_UP" }] },
    "passed-step": failure("ENV_ERROR", 'The setup.sh of step "two" exited with 3'),
    planted: { reward: 0, reasons: { verifier: "own\nkept\n" } },
  });
});

test("a container is blamed for its own limit on disk, and not for the machine's full disk", () => {
  expect(overfillError(101 * 2 ** 20, 100).code).toBe("SANDBOX_DESTROYED");
  expect(overfillError(150 * 2 ** 20, 2048).code).toBe("SANDBOX_FAILED");
});

test("a task gets only the variables that the user names, and their values are not saved", async (context) => {
  const reference = (text: string) => `"$\{${text}}"`;
  const tasks = writeTasks(scratchDir(), {
    named: {
      "task.toml": `[environment.env]\nA = ${reference("NAMED")}\nB = ${reference("UNNAMED:-usual")}`,
      "tests/test.sh": 'echo "$A $B $UNNAMED"; printf %s "$A" | wc -c >/logs/verifier/reward.txt',
    },
    greedy: { "task.toml": `[verifier.env]\nA = ${reference("UNNAMED")}` },
    unsolved: { "solution/solve.sh": null },
  });
  const env = await loadTasks(context, { tasks, hostEnv: ["NAMED"] });
  vi.stubEnv("NAMED", "ten-letter");
  vi.stubEnv("UNNAMED", "not-for-tasks");
  expect(byName((await env.evaluate({ model: "baseline" })).rollouts)).toMatchObject({
    named: { reward: 10, reasons: { verifier: "[redacted] usual \n" } },
    greedy: failure("UNSUPPORTED_TASK", '"hostEnv": ["UNNAMED"]'),
    unsolved: failure("NO_BASELINE", 'The task "unsolved"'),
  });
});
