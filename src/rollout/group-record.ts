import type { JsonObject } from "../core/json.js";
import { type Limits, tooLarge } from "../core/limits.js";
import { secretsOf } from "../records/call.js";
import { linesOf, toBlock } from "../records/group-block.js";
import type { BeforeScoring, StoredResult } from "../records/result.js";
import { advantages } from "../scoring/rubric/score-sheet.js";
import { roundMs } from "./clock.js";
import { cleanMessage, recordError } from "./failure.js";
import { withSaved } from "./rescoring.js";
import type { Rollout } from "./rollout.js";

export interface Scored {
  rollout: Rollout;
  reward: number | null;
  state: JsonObject;
  /** What is to be said of the state before it was scored. */
  before?: BeforeScoring;
}

export interface GroupLabels {
  workerId: string;
  attempt: number;
  /** Those in the environment's arguments. */
  secrets: readonly string[];
}

/** The group's block. Past the frame limit, its largest rollouts become errors and lose their transcripts. */
export function encodeGroup(scored: readonly Scored[], group: number, labels: GroupLabels): Buffer {
  const results = scored.map((one) => toResult(one, group, labels));
  const limits = scored[0]?.rollout.group.limits;
  const stripped = new Set<StoredResult>();
  for (;;) {
    const pairs = encodeAll(results);
    const lines: string[] = [];
    let length = 0;
    for (const pair of pairs) {
      if (pair) lines.push(...pair);
      length += pair ? pair[0].length + pair[1].length + 2 : Number.POSITIVE_INFINITY;
    }
    // Most groups fit even at three bytes a character, and need no counting.
    if (!limits || 3 * length <= limits.maxFrameBytes) return toBlock(lines);
    const sizes = pairs.map((pair) =>
      pair ? Buffer.byteLength(pair[0]) + Buffer.byteLength(pair[1]) + 2 : Number.POSITIVE_INFINITY,
    );
    let excess = sizes.reduce((sum, size) => sum + size, 0) - limits.maxFrameBytes;
    if (excess <= 0) return toBlock(lines);
    const whole = results
      .map((result, index) => ({ result, size: sizes[index] ?? 0 }))
      .filter(({ result }) => !stripped.has(result));
    if (whole.length === 0) throw tooLarge(`Group ${group}, even without its transcripts,`, limits, "maxFrameBytes");
    for (const { result, size } of whole.sort((a, b) => b.size - a.size)) {
      strip(result, limits);
      stripped.add(result);
      excess -= size;
      if (!(excess > 0)) break;
    }
  }
}

/** Undefined for a result that is longer than any string can be. */
function encodeAll(results: readonly StoredResult[]): ([string, string] | undefined)[] {
  const relative = advantages(results.map((result) => result.reward));
  return results.map((result, index) => {
    result.advantage = relative[index] ?? null;
    for (const step of result.trajectory) step.advantage = result.advantage;
    try {
      return linesOf(result);
    } catch {
      return undefined;
    }
  });
}

function strip(result: StoredResult, limits: Limits): void {
  const { code, message } = tooLarge("The group's result", limits, "maxFrameBytes");
  const emptied = { prompt: [], completion: [], trajectory: [], tools: null, answer: null, info: {}, state: {} };
  Object.assign(result, emptied, { reward: null, error: { code, message }, stop_condition: "error" });
  result.before_scoring = undefined;
  result.timing.spans = [];
}

/** Call it before steps take the rollout's reward. Undefined for most rollouts. */
function beforeScoring({ rollout, before }: Scored): BeforeScoring | undefined {
  const { error, stopCondition, changed, episode, trajectory } = rollout;
  let record = before;
  if (error && stopCondition !== null) record = { ...record, stop_condition: stopCondition };
  if (changed?.length) record = { ...record, changed };
  if (episode.stepRewards.length === 0) return record;
  const rewarded_steps = trajectory.steps.flatMap(({ reward }, at) => (reward === null ? [] : at));
  return { ...record, step_rewards: episode.stepRewards, rewarded_steps };
}

function toResult(scored: Scored, group: number, labels: GroupLabels): StoredResult {
  const { rollout, reward, state } = scored;
  const { member, episode, sheet, error } = rollout;
  const { settings } = rollout.group;
  const secrets = error || sheet.warnings.length > 0 ? [...labels.secrets, ...secretsOf(settings)] : [];
  const group_id = `${settings.run_id}-${group}`;
  const before = beforeScoring(scored);
  for (const step of rollout.trajectory.steps) step.reward ??= reward;
  const result: StoredResult = {
    id: `${group_id}-${rollout.index}`,
    group_id,
    row: member.position,
    rollout_index: rollout.index,
    example_id: member.row.example_id,
    task: member.row.task,
    source: member.row.source,
    input_hash: member.hash,
    seed: rollout.seed,
    prompt: episode.prompt,
    completion: episode.completion,
    tools: rollout.tools,
    answer: member.row.answer,
    info: member.row.info,
    reward,
    advantage: null,
    metrics: sheet.metrics(),
    error: error && recordError(error, secrets),
    warnings: sheet.warnings.map((warning) => ({ ...warning, message: cleanMessage(warning.message, secrets) })),
    stop_condition: error ? (error.code === "TIMEOUT" ? "timeout" : "error") : (rollout.stopCondition ?? "completed"),
    is_truncated: rollout.isTruncated,
    trajectory: rollout.trajectory.steps,
    token_usage: rollout.models.usage,
    timing: {
      worker_id: labels.workerId,
      started_at: Math.round(performance.timeOrigin + rollout.clock.startedAt),
      total_ms: roundMs(performance.now() - rollout.clock.startedAt),
      spans: rollout.clock.spans,
    },
    attempts: labels.attempt,
    policy_version: null,
    state,
  };
  if (before) result.before_scoring = before;
  return member.saved ? withSaved(result, member.saved.result, rollout.stopCondition !== null) : result;
}
