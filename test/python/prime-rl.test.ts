// The real client of verifiers 0.4.0, with our taskset, against a host.
import { join } from "node:path";
import { loadEnvironment, type RolloutResult, toSamples } from "rollpool";
import { expect, type TestContext, test } from "vitest";
import { gate } from "../conformance/suite.js";
import { SUMS, startPrimeHost } from "../prime-rl/peer.js";
import { withTokens } from "../prime-rl/token-model.js";
import { startModel } from "../support/model-server.js";
import { checkout, succeed } from "../support/program.js";
import { fixture } from "../support/scratch.js";
import { needsVerifiers } from "../support/verifiers.js";

interface Episode {
  id: string;
  ok: boolean;
  errors: string[];
  traces: { agent: string; reward: number; metrics: object; messages: object[]; branches: object[] }[];
}

function python(context: TestContext, ...args: string[]) {
  const program = join(needsVerifiers(context, "0.4.0"), "bin/python");
  return succeed(checkout, [program, ...args], { PYTHONPATH: join(checkout, "python/src") });
}

async function orchestrate(
  context: TestContext,
  taskset: object,
  base_url: string,
  type = "train",
): Promise<Episode[]> {
  const given = JSON.stringify({ taskset, base_url, type });
  return JSON.parse((await python(context, fixture("prime-rl/orchestrate.py"), given)).stdout);
}

/** Plays every row in this process, against a model that answers just as the host's does. */
async function playHere(id: string, args: object) {
  const model = await startModel(withTokens);
  await using env = await loadEnvironment(id, args);
  return (await env.evaluate({ ...model.options, returnTokens: true })).rollouts;
}

function branchesOf(rollout: RolloutResult, actor: string | null = null) {
  const samples = toSamples(rollout).filter((sample) => sample.actor === actor);
  return samples.map(({ token_ids, loss_mask, logprobs }) => ({
    token_ids: [...token_ids],
    loss_mask: [...loss_mask],
    logprobs: [...logprobs],
  }));
}

test("1,000 episodes at once outlive a killed worker, and their branches equal toSamples", async (context) => {
  needsVerifiers(context, "0.4.0");
  const { open, opened } = gate();
  const hasReachedLastTurn = (messages: { content: string }[]) =>
    messages.length === 2 + 2 * Number(messages[1]?.content.split(" ")[2]);
  let held = 0;
  const model = await startModel(async (request) => {
    if (hasReachedLastTurn(request.body.messages)) {
      held++;
      await opened;
    }
    return withTokens(request);
  });
  const { host, address } = await startPrimeHost(model.baseUrl, { rows: 1000 }, { numWorkers: 2 });
  const lost: number[] = [];
  host.on("workerExit", ({ inFlight }) => lost.push(inFlight));

  const running = orchestrate(context, { address }, model.baseUrl);
  await Promise.race([running, expect.poll(() => held, { timeout: 150_000 }).toBe(1000)]);
  const [busiest] = host.stats().workers.toSorted((one, other) => other.inFlight - one.inFlight);
  if (!busiest?.pid) throw new Error("The worker has no process.");
  process.kill(busiest.pid, "SIGKILL");
  await expect.poll(() => lost).toHaveLength(1);
  open();
  const episodes = await running;

  expect(lost[0]).toBeGreaterThanOrEqual(500);
  expect(episodes.filter(({ ok }) => ok)).toHaveLength(1000);
  const expected = await playHere(SUMS, { rows: 1000 });
  for (const [row, rollout] of expected.entries()) {
    const { reward, metrics, trajectory, token_usage } = rollout;
    const sizes = { turns: trajectory.length, output_tokens: token_usage.policy?.completion_tokens };
    expect(episodes[row]?.traces).toMatchObject([{ ok: true, reward, metrics, ...sizes }]);
    expect(episodes[row]?.traces[0]?.branches).toEqual(branchesOf(rollout));
  }
  // Rows 2 and 5 both call the tool twice, and the template of row 5 rewrites the history each time.
  expect(episodes[2]?.traces[0]?.branches).toHaveLength(1);
  expect(episodes[5]?.traces[0]?.branches).toHaveLength(3);
  for (const row of [2, 5]) expect(episodes[row]?.traces[0]?.messages).toHaveLength(7);
  expect(model.requests.filter(({ body }) => body.cache_salt !== "7" || body.temperature !== 0.7)).toEqual([]);
});

test("the client reads failures, truncation, tool calls and broken text, for evaluation too", async (context) => {
  needsVerifiers(context, "0.4.0");
  const model = await startModel(withTokens);
  const prompts = ["plain throw", "plain endless 9", "rewriting \ud83d 1"];
  const { address } = await startPrimeHost(model.baseUrl, { prompts });
  const [failed, endless, broken] = await orchestrate(context, { address, split: "eval" }, model.baseUrl, "eval");
  expect(failed).toEqual({ id: "0", ok: false, errors: ["REWARD_FAILED"], traces: [] });
  expect(endless?.traces).toMatchObject([{ ok: true, reward: 0.5, turns: 4, is_truncated: true, tools: ["add"] }]);
  expect(broken?.traces[0]?.branches).toHaveLength(1);
  expect(broken?.traces[0]?.messages).toMatchObject([
    { role: "system", content: "Add." },
    { role: "user", content: "rewriting \ufffd 1" },
    { role: "assistant", reasoning_content: "hm0", tool_calls: [{ id: "call_0", name: "add", arguments: '{"to":0}' }] },
    { role: "tool", tool_call_id: "call_0", content: "1" },
    { role: "assistant", content: "\ufffd" },
  ]);
});

test("each actor that spoke has a trace of its own, with its own reward and samples", async (context) => {
  needsVerifiers(context, "0.4.0");
  const duel = fixture("prime-rl/duel.mjs");
  const model = await startModel(withTokens);
  const { address } = await startPrimeHost(model.baseUrl, {}, {}, duel);
  const episodes = await orchestrate(context, { address }, model.baseUrl);
  const expected = await playHere(duel, {});
  expect(episodes.map(({ traces }) => traces.map(({ branches }) => branches.length))).toEqual([
    [1, 1],
    [2, 2],
  ]);
  for (const [row, rollout] of expected.entries()) {
    expect(episodes[row]?.traces).toMatchObject([
      { agent: "winner", reward: 1, metrics: { won: 1 }, turns: 2, branches: branchesOf(rollout, "winner") },
      { agent: "loser", reward: -1, metrics: { won: -1 }, turns: 2, branches: branchesOf(rollout, "loser") },
    ]);
  }
});

const LOADS_TASKSETS = `
import json, sys
import verifiers.v1 as vf
from verifiers.v1.utils.loaders import taskset_config_type

for given in json.loads(sys.argv[1]):
    try:
        tasks = list(vf.load_taskset(taskset_config_type("rollpool-taskset")(id="rollpool-taskset", **given)))
        print(len(tasks), tasks[-1].data.id, tasks[-1].data.env_seed)
    except (ValueError, RuntimeError) as error:
        print(error)
`;

test("the taskset reads every page, keeps one source, and refuses what it cannot use", async (context) => {
  needsVerifiers(context, "0.4.0");
  const { baseUrl } = await startModel();
  const large = await startPrimeHost(baseUrl, { rows: 5000 });
  const { address } = await startPrimeHost(baseUrl, { mixed: true });
  const configs = [
    { address: large.address, env_seed: 4 },
    { address },
    { address, split: "eval", source: "unseen" },
    { address, source: "unseen" },
    { address, system_prompt: "README.md" },
  ];
  const { stdout } = await python(context, "-c", LOADS_TASKSETS, JSON.stringify(configs));
  expect(stdout.trim().split("\n")).toEqual([
    "5000 4999 4",
    "3 seen/2 None",
    "1 unseen/0 None",
    expect.stringContaining('has no source "unseen". Its sources: seen.'),
    expect.stringContaining("takes no system_prompt"),
  ]);
});
