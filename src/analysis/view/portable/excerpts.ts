import type { StoredResult } from "../../../records/result.js";
import { clip } from "../../report/text.js";
import { contentOf, replyText } from "./message-text.js";
import { findIn } from "./search.js";
import type { Place, Row } from "./shapes.js";

const EXCERPT_LENGTH = 160;
const ERROR_LENGTH = 300;
const BEFORE_MATCH = 24;

function flatten(text: string): string {
  // Only the start of a long text is looked at, with room for white space that collapses.
  const start = text.slice(0, 8 * EXCERPT_LENGTH);
  return clip(start.replace(/\s+/g, " ").trim(), EXCERPT_LENGTH);
}

/** Long messages most often begin alike, and end with their cause. So it is the end that is kept. */
function errorExcerpt(message: string): string {
  const end = message
    .slice(-8 * EXCERPT_LENGTH)
    .replace(/\s+/g, " ")
    .trim();
  if (end.length <= ERROR_LENGTH) return end;
  const kept = end.slice(-ERROR_LENGTH);
  return `…${kept.slice(kept.indexOf(" ") + 1).replace(/^\p{Surrogate}/u, "")}`;
}

/** The text around the first match, if there is one. */
export function matchIn(result: StoredResult, pattern: RegExp): string | undefined {
  const found = findIn(result, pattern);
  if (!found) return undefined;
  const { text, at } = found;
  return at > BEFORE_MATCH ? `…${flatten(text.slice(at - BEFORE_MATCH))}` : flatten(text);
}

export function rowOf(place: Place, result: StoredResult, match?: string): Row {
  const { example_id, source, reward, metrics, stop_condition, error } = result;
  const question = result.prompt.findLast(({ role }) => role === "user") ?? result.prompt.at(-1);
  const reply = result.completion.findLast(({ role }) => role === "assistant");
  return {
    place,
    batch: result.batch ?? null,
    example_id,
    source,
    reward,
    metrics,
    stop_condition,
    error_code: error?.code ?? null,
    tokens: result.token_usage.policy?.completion_tokens ?? null,
    total_ms: result.timing.total_ms,
    prompt: flatten(question ? contentOf(question) : ""),
    excerpt: match ?? (error ? errorExcerpt(error.message) : flatten(reply ? replyText(reply) : "")),
  };
}
