import type { RollpoolError } from "../core/errors.js";
import { type Limits, tooLarge } from "../core/limits.js";
import { linesOf, toBlock } from "../records/group-block.js";
import type { StoredResult } from "../records/result.js";
import { ImageSharingWriter } from "../records/shared-images.js";
import { assignAdvantages } from "../scoring/rubric/advantages.js";
import { type GroupLabels, type ScoredRollout, toResult } from "./rollout-record.js";

/** A result's two lines in a block, or undefined if the result is longer than any string can be. */
type Lines = [string, string] | undefined;

/** UTF-8 takes at most this many bytes for each UTF-16 unit of a string. */
const MAX_BYTES_PER_UNIT = 3;

/** Returns the group's block. A rollout that is too large becomes an error, as do the largest of a group that is. */
export function encodeGroup(scored: readonly ScoredRollout[], group: number, labels: GroupLabels): Buffer {
  const results = scored.map((one) => toResult(one, group, labels));
  const limits = scored[0]?.rollout.group.limits;
  const sharesImages = scored[0]?.rollout.group.settings.shares_images;
  const stripped = new Set<StoredResult>();
  for (;;) {
    assignAdvantages(results);
    const images = sharesImages ? new ImageSharingWriter() : undefined;
    const encoded = results.map((result) => tryEncode(result, images));
    if (!limits || surelyFits(encoded, limits)) return joinLines(encoded);

    const sized = results.map((result, index) => ({ result, bytes: bytesOf(encoded[index]) }));
    const whole = sized.filter(({ result }) => !stripped.has(result));
    const oversized = whole.filter(({ bytes }) => bytes > limits.maxFrameBytes);
    for (const { result } of oversized) {
      if (dropOtherCalls(result, "maxFrameBytes")) continue;
      strip(result, tooLarge("The rollout's result", limits, "maxFrameBytes"));
      stripped.add(result);
    }
    if (oversized.length > 0) continue;

    let excessBytes = sized.reduce((sum, { bytes }) => sum + bytes, 0) - limits.maxGroupBytes;
    if (excessBytes <= 0) return joinLines(encoded);
    if (whole.length === 0) throw tooLarge(`Group ${group}, even without its transcripts,`, limits, "maxGroupBytes");
    whole.sort((one, other) => other.bytes - one.bytes);
    if (whole.some(({ result }) => dropOtherCalls(result, "maxGroupBytes"))) continue;
    for (const { result, bytes } of whole) {
      strip(result, tooLarge("The group's result", limits, "maxGroupBytes"));
      stripped.add(result);
      excessBytes -= bytes;
      if (excessBytes <= 0) break;
    }
  }
}

function tryEncode(result: StoredResult, images: ImageSharingWriter | undefined): Lines {
  try {
    return linesOf(result, images);
  } catch {
    return undefined;
  }
}

function joinLines(encoded: readonly Lines[]): Buffer {
  const all: string[] = [];
  for (const lines of encoded) {
    if (lines) all.push(...lines);
  }
  return toBlock(all);
}

/** Most groups fit whatever their characters are, so their bytes need not be counted. */
function surelyFits(encoded: readonly Lines[], { maxFrameBytes, maxGroupBytes }: Limits): boolean {
  let length = 0;
  for (const lines of encoded) length += lines ? lines[0].length + lines[1].length + 2 : Number.POSITIVE_INFINITY;
  return MAX_BYTES_PER_UNIT * length <= Math.min(maxFrameBytes, maxGroupBytes);
}

function bytesOf(lines: Lines): number {
  return lines ? Buffer.byteLength(lines[0]) + Buffer.byteLength(lines[1]) + 2 : Number.POSITIVE_INFINITY;
}

/** The calls only explain a reward, so they give way before it does. Returns whether there were any. */
function dropOtherCalls(result: StoredResult, limit: keyof Limits): boolean {
  const count = result.other_calls?.length ?? 0;
  if (count === 0) return false;
  result.other_calls = [];
  const message = `The record of ${count} calls to other models was left out, to keep within limits.${limit}.`;
  result.warnings.push({ code: "CALLS_NOT_SAVED", name: "other_calls", message });
  return true;
}

/** Turns a result into an error, and empties each part of it that can be large. */
function strip(result: StoredResult, { code, message }: RollpoolError): void {
  const emptied = { prompt: [], completion: [], trajectory: [], tools: null, answer: null, info: {}, state: {} };
  Object.assign(result, emptied, { reward: null, error: { code, message }, stop_condition: "error" });
  for (const actor of Object.values(result.actors ?? {})) actor.reward = null;
  result.reasons = {};
  result.before_scoring = undefined;
  result.timing.spans = [];
}
