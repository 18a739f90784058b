// The filters that must read a result, and cannot be answered from the columns.
import type { StoredResult } from "../../../records/result.js";
import { causeId } from "./cause-id.js";
import { causeKey } from "./causes.js";
import { matchIn } from "./excerpts.js";
import { patternOf, wordPatternsOf } from "./search.js";

/** `value` is one of the column `by`. With `no_value`, it is the rollouts that have none. */
export const SIEVES = ["search", "cause", "value", "no_value"] as const;

export interface Sieve {
  /** A result whose JSON lacks one of these does not pass. */
  words: RegExp[];
  /** Returns undefined if the result does not pass. */
  test(result: StoredResult): { match: string | undefined } | undefined;
}

export function hasSieve(params: URLSearchParams): boolean {
  return SIEVES.some((name) => (name === "search" ? params.get(name) : params.has(name)));
}

export function sieveOf(
  params: URLSearchParams,
  valueIn: (result: StoredResult, column: string) => string | null,
): Sieve {
  const search = params.get("search");
  const pattern = search ? patternOf(search) : undefined;
  const cause = params.get("cause");
  const column = params.get("by") ?? "task";
  const value = params.get("value");
  const hasValue = value !== null || params.has("no_value");
  return {
    words: wordPatternsOf(search ?? ""),
    test(result) {
      if (cause !== null && (!result.error || causeId(causeKey(result.error)) !== cause)) return undefined;
      if (hasValue && valueIn(result, column) !== value) return undefined;
      const match = pattern && matchIn(result, pattern);
      return pattern && match === undefined ? undefined : { match };
    },
  };
}
