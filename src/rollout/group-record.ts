import { type Limits, tooLarge } from "../core/limits.js";
import { linesOf, toBlock } from "../records/group-block.js";
import type { StoredResult } from "../records/result.js";
import { advantages } from "../scoring/rubric/score-sheet.js";
import { type GroupLabels, type ScoredRollout, toResult } from "./rollout-record.js";

/** A result's two lines in a block, or undefined if the result is longer than any string can be. */
type Lines = [string, string] | undefined;

/** UTF-8 takes at most this many bytes for each UTF-16 unit of a string. */
const MAX_BYTES_PER_UNIT = 3;

/** Returns the group's block. If that would pass the frame limit, the largest rollouts become errors. */
export function encodeGroup(scored: readonly ScoredRollout[], group: number, labels: GroupLabels): Buffer {
  const results = scored.map((one) => toResult(one, group, labels));
  const limits = scored[0]?.rollout.group.limits;
  const stripped = new Set<StoredResult>();
  for (;;) {
    assignAdvantages(results);
    const encoded = results.map(tryEncode);
    let excessBytes = limits ? bytesOver(encoded, limits.maxFrameBytes) : 0;
    if (!limits || excessBytes <= 0) return joinLines(encoded);

    const whole = results
      .map((result, index) => ({ result, bytes: bytesOf(encoded[index]) }))
      .filter(({ result }) => !stripped.has(result));
    if (whole.length === 0) throw tooLarge(`Group ${group}, even without its transcripts,`, limits, "maxFrameBytes");
    for (const { result, bytes } of whole.sort((one, other) => other.bytes - one.bytes)) {
      strip(result, limits);
      stripped.add(result);
      excessBytes -= bytes;
      // Taking off an infinite size leaves NaN, and the group must then be measured again.
      if (excessBytes <= 0 || Number.isNaN(excessBytes)) break;
    }
  }
}

/** Turns the group's rewards into advantages, on each result and each of its steps. */
function assignAdvantages(results: readonly StoredResult[]): void {
  const values = advantages(results.map((result) => result.reward));
  for (const [index, result] of results.entries()) {
    result.advantage = values[index] ?? null;
    for (const step of result.trajectory) step.advantage = result.advantage;
  }
}

function tryEncode(result: StoredResult): Lines {
  try {
    return linesOf(result);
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

/** Returns 0 or less if the lines fit. */
function bytesOver(encoded: readonly Lines[], maxBytes: number): number {
  let length = 0;
  for (const lines of encoded) length += lines ? lines[0].length + lines[1].length + 2 : Number.POSITIVE_INFINITY;
  // Most groups fit whatever their characters are, so their bytes need not be counted.
  if (MAX_BYTES_PER_UNIT * length <= maxBytes) return 0;
  return encoded.reduce((sum, lines) => sum + bytesOf(lines), 0) - maxBytes;
}

function bytesOf(lines: Lines): number {
  return lines ? Buffer.byteLength(lines[0]) + Buffer.byteLength(lines[1]) + 2 : Number.POSITIVE_INFINITY;
}

/** Turns a result into an error, and empties each part of it that can be large. */
function strip(result: StoredResult, limits: Limits): void {
  const { code, message } = tooLarge("The group's result", limits, "maxFrameBytes");
  const emptied = { prompt: [], completion: [], trajectory: [], tools: null, answer: null, info: {}, state: {} };
  Object.assign(result, emptied, { reward: null, error: { code, message }, stop_condition: "error" });
  result.before_scoring = undefined;
  result.timing.spans = [];
}
