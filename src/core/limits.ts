import { z } from "zod";
import { RollpoolError } from "./errors.js";
import { DEFAULT_MAX_DEPTH } from "./json.js";
import { wholeNumber } from "./validation.js";

const MIB = 2 ** 20;
/** Whatever a byte limit bounds is held as one string, and Node's longest string is just under 512 MiB. */
export const MAX_BYTES = 500 * MIB;
/** A group's results are bytes and no string. They must fit one write to a pipe or a file, which is under 2 GiB. */
export const MAX_GROUP_BYTES = 2000 * MIB;
const byteCount = wholeNumber(1, MAX_BYTES);

export interface Limits {
  /** One group's inputs, or one rollout's result. At least 4 KiB; default 256 MiB. */
  maxFrameBytes: number;
  /** One group's results. From 4 KiB to 2,000 MiB; default 500 MiB, which is also the most for a node. */
  maxGroupBytes: number;
  /** The rollouts of a group that calls a model. At most 65,536; default 32,768. */
  maxGroupSize: number;
  /** One row as JSON. Default 32 MiB. */
  maxRowBytes: number;
  /** One HTTP reply of a model. Default 128 MiB. */
  maxReplyBytes: number;
  /** What one tool call returns. Default 8 MiB. */
  maxToolOutputBytes: number;
  /** Nesting of rows, messages and state columns, in levels. From 8 to 1,000; default 200. */
  maxDepth: number;
  /** Groups in flight or waiting for a worker, over all calls. Default 250,000. */
  maxPendingGroups: number;
  /** The model replies that are kept for unfinished groups, in case they run again. 0 keeps none. Default 256 MiB. */
  maxSavedReplyBytes: number;
}

export const limitsSchema = z.strictObject({
  maxFrameBytes: wholeNumber(4096, MAX_BYTES).default(256 * MIB),
  maxGroupBytes: wholeNumber(4096, MAX_GROUP_BYTES).default(MAX_BYTES),
  // One machine has about 28,000 ports from which to reach one server.
  maxGroupSize: wholeNumber(1, 65_536).default(32_768),
  maxRowBytes: byteCount.default(32 * MIB),
  maxReplyBytes: byteCount.default(128 * MIB),
  maxToolOutputBytes: byteCount.default(8 * MIB),
  maxDepth: wholeNumber(8, 1000).default(DEFAULT_MAX_DEPTH),
  maxPendingGroups: wholeNumber(1).default(250_000),
  maxSavedReplyBytes: wholeNumber(0).default(256 * MIB),
}) satisfies z.ZodType<Limits>;

type ByteLimit = Extract<keyof Limits, `${string}Bytes`>;

export function tooLarge(subject: string, limits: Limits, name: ByteLimit): RollpoolError {
  return new RollpoolError("LIMIT_EXCEEDED", `${subject} is larger than ${limits[name]} bytes (limits.${name}).`);
}

/** Throws if `text`, as UTF-8, is larger than the limit called `name`. */
export function checkSize(text: string, subject: string, limits: Limits, name: ByteLimit): void {
  // A UTF-16 unit takes at most three bytes, so short texts need no counting.
  if (text.length * 3 > limits[name] && Buffer.byteLength(text) > limits[name]) throw tooLarge(subject, limits, name);
}

export function tooManyGroups({ maxPendingGroups }: Limits): RollpoolError {
  const message = `${maxPendingGroups} groups are already waiting or running (limits.maxPendingGroups). Start fewer at once.`;
  return new RollpoolError("LIMIT_EXCEEDED", message);
}
