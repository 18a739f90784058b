// Reads how long a server asks its caller to wait.
import type { ServerWords } from "./server-words.js";

/** The headers that can say how long to wait. */
export const WAIT_HEADERS = ["retry-after", "retry-after-ms", "x-ratelimit-reset-requests", "x-ratelimit-reset-tokens"];

/** One part of a duration such as "1m2.5s", "250ms" or "6 seconds". */
const PART = /(\d+(?:\.\d+)?) ?(ms|millisecond|h|hour|m|min|minute|s|sec|second)s?(?![a-z])/gi;
const DURATION = `(?<duration>(?:${PART.source} ?)+)`;
/** The second form is Google's `RetryInfo`. */
const ASKS_TO_WAIT = new RegExp(`(?:(?:retry|try again) (?:in|after) |retryDelay\\W{1,12})${DURATION}`);

export function waitInHeaders(headers: Record<string, string>): number | undefined {
  const { "retry-after-ms": milliseconds, "retry-after": after } = headers;
  const hints = [Number(milliseconds), Number(after) * 1000, Date.parse(after ?? "") - Date.now()];
  return hints.find((hint) => Number.isFinite(hint));
}

/** Gemini gives its wait twice, and rounds one of them down, so the longest counts. */
export function waitInBody(words: ServerWords): number | undefined {
  const waits = words.findAll(ASKS_TO_WAIT, "anywhere").map((match) => durationMs(match.groups?.duration ?? ""));
  return waits.length > 0 ? Math.max(...waits) : undefined;
}

/** These headers say when each limit is wholly renewed, and not which one was reached, so the earlier one counts. */
export function waitUntilReset(headers: Record<string, string>): number | undefined {
  const resets = [headers["x-ratelimit-reset-requests"], headers["x-ratelimit-reset-tokens"]];
  const waits = resets.map((reset) => durationMs(reset ?? "")).filter((wait) => wait > 0);
  return waits.length > 0 ? Math.min(...waits) : undefined;
}

function durationMs(text: string): number {
  let total = 0;
  for (const [, amount, unit = ""] of text.toLowerCase().matchAll(PART)) total += Number(amount) * unitMs(unit);
  return Math.round(total);
}

function unitMs(unit: string): number {
  if (unit === "ms" || unit === "millisecond") return 1;
  if (unit.startsWith("h")) return 3_600_000;
  return unit.startsWith("m") ? 60_000 : 1000;
}
