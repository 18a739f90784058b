import { extendsHistory, rebuildCalls } from "../records/actors.js";
import type { Message } from "../records/messages.js";
import type { StoredStep, Warning } from "../records/result.js";
import { stretchesOf } from "../records/stretches.js";
import { TOKENS_REWRITTEN } from "../records/summary.js";

const SHOWN_IDS = 5;

/**
 * Warns of the steps whose messages only extend their conversation, but whose token ids do not. Each starts a sample
 * that repeats its whole context. A history that the environment itself rewrote, as in compaction, is meant to.
 */
export function warnOfRewrittenTokens(prompt: readonly Message[], trajectory: StoredStep[]): Warning[] {
  if (trajectory.length < 2 || !trajectory.every(({ tokens }) => tokens)) return [];
  const stretches = stretchesOf({ id: "", trajectory });
  if (stretches.every(({ forkedAt }) => forkedAt === null)) return [];

  const onlyExtends = Array.from(
    rebuildCalls(prompt, trajectory),
    ({ step, before }) => before && extendsHistory(before, step),
  );
  const rewritten = stretches.filter(({ forkedAt, firstStep }) => forkedAt !== null && onlyExtends[firstStep]);
  const [first] = rewritten;
  if (!first) return [];

  const at = first.forkedAt ?? 0;
  const earlier = stretches.findLast(({ actor, firstStep }) => actor === first.actor && firstStep < first.firstStep);
  const reply = earlier?.replies.find(({ start, logprobs }) => start <= at && at < start + logprobs.length);
  const was = earlier?.ids.slice(at, at + SHOWN_IDS).join(", ");
  const promptEnd = first.replies[0]?.start ?? at;
  const is = first.ids.slice(at, Math.min(at + SHOWN_IDS, promptEnd)).join(", ");
  const tokenCount = stretches.reduce((sum, { ids }) => sum + ids.length, 0);
  const message =
    `The server rewrote earlier tokens in ${rewritten.length} of ${trajectory.length} steps, so this rollout gives ` +
    `${stretches.length} samples with ${tokenCount} tokens in all. Step ${first.firstStep} first differs at token ${at}` +
    `${reply ? `, in the reply of step ${reply.step}` : ""}: [${was}] became [${is}]. ` +
    "A chat template that writes earlier turns as they were sampled keeps them in one sample.";
  return [{ code: TOKENS_REWRITTEN, name: "trajectory", message }];
}
