// A scored rollout as verifiers' traces: one for each actor that spoke, or one for the whole rollout.
import { RollpoolError } from "../../core/errors.js";
import type { RolloutResult, Span, TrajectoryStep, Usage } from "../../records/result.js";
import { POLICY } from "../../records/summary.js";
import { hasMedia, toWireTool } from "./messages.js";
import { type Forest, forestsOf } from "./nodes.js";
import type { RunRequest } from "./requests.js";

export interface Trace {
  nodes: object[];
  calls: object[];
  extra_usage: object[];
  /** The fields that are no lists. */
  set: object;
}

/** verifiers counts a trace as truncated by these names. */
const STOP_CONDITIONS = new Map([
  ["max_turns_reached", "max_turns"],
  ["max_tokens_reached", "max_output_tokens"],
  ["max_total_tokens_reached", "max_total_tokens"],
  ["prompt_too_long", "max_input_tokens"],
]);
const FINISH_REASONS = new Set<string | null>(["stop", "length", "tool_calls"]);

/** Throws for a rollout that prime-rl would misread. */
export function tracesOf(result: RolloutResult, request: RunRequest): Trace[] {
  const isTraining = request.client.type === "train";
  if (isTraining && showsMedia(result)) {
    const message = "The policy was shown an image or other media, which this host cannot give to prime-rl's trainer.";
    throw new RollpoolError("UNSUPPORTED_TASK", message);
  }
  const forests = forestsOf(result, isTraining);
  if (forests.size === 0) forests.set(null, { nodes: [], nodeOfStep: new Map() });
  const spans = result.timing.spans.filter(({ kind, name }) => kind === "model" && name === POLICY);
  return Array.from(forests, ([actor, forest], index) => ({
    nodes: forest.nodes,
    calls: callsOf(result, forest, spans, request.model),
    // The judges were called once for the whole rollout.
    extra_usage: index === 0 ? Object.values(result.token_usage.models).map(toWireUsage) : [],
    set: outcomeOf(result, actor),
  }));
}

function showsMedia({ prompt, trajectory }: RolloutResult): boolean {
  return prompt.some(hasMedia) || trajectory.some(({ messages }) => messages.some(hasMedia));
}

function outcomeOf(result: RolloutResult, actor: string | null): object {
  const own = actor === null ? undefined : result.actors?.[actor];
  const { reward } = own ?? result;
  // verifiers reads a missing reward as 0.
  if (reward === null) {
    const whose = own ? `The actor "${actor}"` : "The rollout";
    throw new RollpoolError("REWARD_FAILED", `${whose} has no reward, because no entry of the rubric gave a score.`);
  }
  const { example_id, source, stop_condition, reasons, warnings, timing } = result;
  const start = timing.started_at / 1000;
  return {
    agent: { config: {}, name: actor ?? "agent", trainable: true },
    tools: result.tools?.map(toWireTool) ?? [],
    // The rubric's entries go as metrics, so that verifiers' sum is exactly our reward.
    rewards: { reward: { score: reward, weight: 1 } },
    metrics: { ...result.metrics, ...own?.metrics },
    info: { example_id, source, stop_condition, reasons, warnings },
    ok: true,
    is_completed: true,
    stop_condition: STOP_CONDITIONS.get(stop_condition) ?? stop_condition,
    timing: { start, agent: { start, end: start + timing.total_ms / 1000 } },
  };
}

function callsOf(
  { trajectory, timing }: RolloutResult,
  { nodeOfStep }: Forest,
  spans: Span[],
  model: string,
): object[] {
  return trajectory.flatMap((step, index) => {
    const node = nodeOfStep.get(index);
    if (node === undefined) return [];
    const finish_reason = FINISH_REASONS.has(step.finish_reason) ? step.finish_reason : null;
    // A call that the server refused has a span and no step, and then the two lists do not line up.
    const span = spans.length === trajectory.length ? spans[index] : undefined;
    const start = (timing.started_at + (span?.start_ms ?? 0)) / 1000;
    const time = span ? { start, end: start + span.duration_ms / 1000 } : {};
    return { node, model, finish_reason, usage: usageOf(step), time };
  });
}

/** prime-rl's length penalties read the usage, and not the ids. */
function usageOf({ usage, tokens }: TrajectoryStep): object | null {
  if (usage) return toWireUsage(usage);
  if (!tokens) return null;
  const prompt_tokens = tokens.kept_tokens + tokens.prompt_ids.length;
  return { prompt_tokens, completion_tokens: tokens.completion_ids.length };
}

/** verifiers' `prompt_tokens` leaves out those that were read from a cache. */
function toWireUsage({ prompt_tokens, completion_tokens, cached_tokens, reasoning_tokens }: Usage): object {
  return {
    prompt_tokens: prompt_tokens - cached_tokens,
    completion_tokens,
    cached_input_tokens: cached_tokens,
    reasoning_tokens,
  };
}
