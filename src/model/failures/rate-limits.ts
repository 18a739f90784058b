// Tells a 429 that waiting cures from one that it does not. The word "quota" says nothing: Gemini uses it for both.
import type { Failure } from "./failure.js";
import type { ServerWords } from "./server-words.js";

/** OpenAI and Groq give the limit and the size of the request. */
const LIMIT_AND_REQUEST = /Limit:? (?<limit>\d+), (?:Used:? \d+, )?Requested:? ~?(?<requested>\d+)/;
/** Gemini asks for a wait of seconds even when the day's quota is spent, or the plan has none for the model. */
const SPENT_AT_GOOGLE = /quota(?:Id|_limit)\W{1,12}\w*(?:PerDay|Daily)|Quota exceeded for metric: \S+ limit: 0\b/;
const DAILY_LIMIT = /(?:tokens|requests|models)[ _-]per[ _-]day/;
/** Some daily limits are renewed little by little. A run goes on under one whose waits are no longer than this. */
const MAX_WAIT_UNDER_DAILY_LIMIT_MS = 120_000;
/** A server that asks for a longer wait than this has a quota for the day, whatever it calls it. */
const MAX_WAIT_MS = 3_600_000;

const TOO_LARGE_WAY_OUT =
  "This one request is larger than the key's rate limit, so waiting cannot help. Lower max_tokens, or raise the limit.";
const SPENT_WAY_OUT = "Resume the run when the quota is renewed, or use another key.";

/** Undefined for an ordinary rate limit. `waitMs` is the wait that the error's body asks for. */
export function lastingLimit(
  words: ServerWords,
  waitMs: number | undefined,
): Pick<Failure, "kind" | "wayOut"> | undefined {
  const sizes = words.findAll(LIMIT_AND_REQUEST, "anywhere")[0]?.groups;
  if (sizes && Number(sizes.requested) > Number(sizes.limit)) return { kind: "rejected", wayOut: TOO_LARGE_WAY_OUT };

  const isRenewedSoon = waitMs !== undefined && waitMs <= MAX_WAIT_UNDER_DAILY_LIMIT_MS;
  const isSpent =
    words.says(SPENT_AT_GOOGLE, "anywhere") ||
    (words.says(DAILY_LIMIT, "unquoted") && !isRenewedSoon) ||
    (waitMs ?? 0) > MAX_WAIT_MS;
  return isSpent ? { kind: "quota", wayOut: SPENT_WAY_OUT } : undefined;
}
