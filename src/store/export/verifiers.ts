// Converts a run to the files of verifiers' classic API. Whatever that format has no place for is left out.
import type { Message } from "../../records/messages.js";
import type { Metadata } from "../../records/metadata.js";
import type { RolloutResult, Span } from "../../records/result.js";
import type { ClassicFigures } from "./verifiers-figures.js";

/** verifiers writes each tool call as a JSON string of a flat object. */
function toClassicMessage({ tool_calls, reasoning, ...message }: Message): object {
  const calls = tool_calls?.map(({ id, function: called }) => JSON.stringify({ id, ...called }));
  return { ...message, reasoning_content: message.reasoning_content ?? reasoning, tool_calls: calls };
}

function toClassicAnswer(answer: RolloutResult["answer"]): string {
  if (answer === null) return "";
  return typeof answer === "string" ? answer : JSON.stringify(answer);
}

function toTiming({ started_at, total_ms, spans }: RolloutResult["timing"]): object {
  const between = (fromMs: number, toMs: number) => ({
    start: (started_at + fromMs) / 1000,
    end: (started_at + toMs) / 1000,
    duration: (toMs - fromMs) / 1000,
  });
  const spansWhere = (wanted: (span: Span) => boolean) => {
    const found = spans.filter(wanted).map(({ start_ms, duration_ms }) => between(start_ms, start_ms + duration_ms));
    return { spans: found, duration: found.reduce((sum, { duration }) => sum + duration, 0) };
  };
  const setupMs = spans.find(({ name }) => name === "setup")?.duration_ms ?? 0;
  const scoredAt = spans.find(({ kind }) => kind === "scoring")?.start_ms ?? total_ms;
  const model = spansWhere(({ kind, name }) => kind === "model" && name === "policy");
  const env = spansWhere(({ kind, name }) => kind === "env" && name === "step");
  return {
    start_time: started_at / 1000,
    setup: between(0, setupMs),
    generation: between(0, scoredAt),
    scoring: between(scoredAt, total_ms),
    model,
    env,
    total: total_ms / 1000,
    overhead: Math.max(0, (scoredAt - setupMs) / 1000 - model.duration - env.duration),
  };
}

/**
 * In verifiers, `example_id` is a whole number by which rollouts are grouped, so the group's first row is used for it.
 * A `reward` cannot be null there, so a failure has 0.
 */
export function toClassicResult(result: RolloutResult, firstRow: number): object {
  const { error, token_usage, answer, info, example_id, source, task } = result;
  const metrics = Object.fromEntries(Object.entries(result.metrics).filter(([, value]) => value !== null));
  const chain = error && `${error.code}(${JSON.stringify(error.message)})`;
  return {
    ...metrics,
    ...result.state,
    example_id: firstRow,
    prompt: result.prompt.map(toClassicMessage),
    completion: result.completion.map(toClassicMessage),
    answer: toClassicAnswer(answer),
    info: {
      ...info,
      ...(example_id !== firstRow && { src_id: example_id }),
      ...(source && { env_id: source }),
      ...(task && { task }),
    },
    reward: result.reward ?? 0,
    advantage: result.advantage,
    ...(result.batch !== undefined && { batch: result.batch }),
    error: error && { error: error.code, message: error.message, error_chain_repr: chain, error_chain_str: error.code },
    timing: toTiming(result.timing),
    is_completed: true,
    is_truncated: result.is_truncated,
    stop_condition: error ? "has_error" : result.stop_condition,
    metrics,
    tool_defs: result.tools?.map((tool) => tool.function) ?? [],
    token_usage: token_usage.policy
      ? { input_tokens: token_usage.policy.prompt_tokens, output_tokens: token_usage.policy.completion_tokens }
      : undefined,
  };
}

export function toClassicMetadata(metadata: Metadata, { figures }: ClassicFigures, path: string): object {
  const { env_id, env_args, model, sampling_args } = metadata;
  return {
    env_id,
    env_args,
    model,
    sampling_args,
    base_url: metadata.base_url ?? "",
    shuffle: typeof metadata.selection?.shuffle_seed === "number",
    shuffle_seed: metadata.selection?.shuffle_seed ?? null,
    date: metadata.created_at.slice(0, 19).replace("T", " "),
    time: (metadata.timing.earlier_ms + metadata.timing.total_ms) / 1000,
    ...figures,
    pass_threshold: metadata.pass_threshold,
    version_info: {
      vf_version: `rollpool ${metadata.versions.rollpool}`,
      vf_commit: null,
      env_version: null,
      env_commit: null,
    },
    state_columns: metadata.state_columns,
    path_to_save: path,
    tools: null,
  };
}
