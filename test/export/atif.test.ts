import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { column } from "../conformance/suite.js";
import { runCli } from "../support/cli.js";
import { exportAgentRun, exportPlainRun, IMAGE, PDF } from "./atif-runs.js";

test("a model call is a step, with its reasoning, tool calls, results, media, token ids and cost", async () => {
  const { folder, read } = await exportAgentRun();
  const { steps, final_metrics, agent, extra } = read("0-0/trajectory.json");
  expect(column(steps, "source")).toEqual(["user", "agent", "user", "user", "agent", "agent"]);
  const [, first, stray, media, second, answer] = steps;
  expect(first).toMatchObject({ reasoning_content: "Hm.", llm_call_count: 1, timestamp: expect.any(String) });
  expect(first.tool_calls).toEqual([
    { tool_call_id: "a", function_name: "look", arguments: { path: "x" } },
    { tool_call_id: "b", function_name: "look", arguments: {}, extra: { raw_arguments: '{"path": ' } },
    { tool_call_id: "c", function_name: "look", arguments: {}, extra: { raw_arguments: "[1]" } },
  ]);
  expect(first.observation.results).toEqual([
    { source_call_id: "a", content: "half \ufffd, and the text \\ud83d" },
    { source_call_id: "b", content: [media.message[0]] },
  ]);
  expect(stray).toMatchObject({ message: "stray", extra: { role: "tool", tool_call_id: "unknown" } });
  expect(readFileSync(join(folder, "0-0", media.message[0].source.path))).toEqual(IMAGE);
  expect(media.message.slice(1)).toEqual([
    { type: "image", source: { media_type: "image/jpeg", path: "https://images.invalid/a.JPG?size=2" } },
    { type: "text", text: "[image_url]" },
    { type: "text", text: "[file]" },
  ]);
  expect(media.extra.other_parts[1]).toEqual(PDF);
  expect(second.metrics).toEqual({
    prompt_tokens: 10,
    completion_tokens: 5,
    cached_tokens: 0,
    cost_usd: 0.02,
    prompt_token_ids: [1, 2, 3],
    completion_token_ids: [4],
    logprobs: [-1],
  });
  expect(answer).toEqual({ step_id: 6, source: "agent", message: "The final answer." });
  expect(final_metrics).toMatchObject({ total_prompt_tokens: 20, total_completion_tokens: 10, total_cost_usd: 0.04 });
  expect(agent).toMatchObject({ model_name: "stand-in", tool_definitions: [{ function: { name: "look" } }] });
  expect(extra).toMatchObject({ reward: 1, example_id: "../tools", error: null });
  expect(readdirSync(folder)).toEqual(["0-0", "1-0", "2-0", "3-0"]);
});

test("a compacted history goes on in another file, side calls are embedded, and each call appears once", async () => {
  const { read } = await exportAgentRun();
  const first = read("1-0/trajectory.json");
  const next = read(`1-0/${first.continued_trajectory_ref}`);
  const callsOf = ({ steps }) => steps.flatMap((step) => step.extra?.call ?? []);
  expect([first, next, ...first.subagent_trajectories].map(callsOf)).toEqual([[1, 3], [4], [0], [2]]);
  expect(column(first.steps, "message").slice(1)).toEqual(["task", "Re: task", "more", "Re: more"]);
  expect(column(next.steps, "is_copied_context")).toEqual([true, true, undefined, undefined]);
  expect(next.continued_trajectory_ref).toBeUndefined();
});

test("a failed rollout is written with its error, --min-reward leaves it out, and nothing is overwritten", async () => {
  const { read, command } = await exportPlainRun();
  expect(read("0-0/trajectory.json").extra).toMatchObject({ reward: null, error: { code: "ENV_ERROR" } });
  expect(column(read("1-0/trajectory.json").steps, "message")).toEqual(["pass", "answer"]);
  expect(await runCli(command)).toMatchObject({ status: 2, stderr: expect.stringContaining("already exists") });
  const { folder } = await exportPlainRun("--min-reward", "1");
  expect(readdirSync(folder)).toEqual(["1-0"]);
  expect(readdirSync(join(folder, ".."))).toEqual(["atif", "run"]);
});
