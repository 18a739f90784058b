import { RollpoolError } from "../../core/errors.js";
import { type Json, tryParseJson } from "../../core/json.js";
import type { Limits } from "../../core/limits.js";

/** This leaves room for a request's own levels around a row of the greatest depth. */
const ENVELOPE_DEPTH = 8;

/** Parses a client's JSON, or gives undefined if it is not JSON. Throws if it is nested too deep to be walked safely. */
export function parseBounded(text: string, { maxDepth }: Limits): Json | undefined {
  const value = tryParseJson(text);
  // Each level takes two characters, so a short text needs no walk.
  if (text.length <= 2 * maxDepth || isWithinDepth(value, maxDepth + ENVELOPE_DEPTH)) return value;
  throw new RollpoolError("LIMIT_EXCEEDED", `The request is nested deeper than ${maxDepth} levels (limits.maxDepth).`);
}

function isWithinDepth(value: Json | undefined, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((item) => isWithinDepth(item, levels - 1));
}
