import type { Message } from "../../../records/messages.js";
import type { StoredResult } from "../../../records/result.js";
import { clip } from "../../report/text.js";
import type { Place, Row } from "./shapes.js";

const EXCERPT_LENGTH = 160;
const BEFORE_MATCH = 24;

/** A part that is not text, such as an image, is named and never fetched. */
export function contentOf({ content }: Message): string {
  if (typeof content === "string") return content;
  return content?.map((part) => part.text ?? `[${part.type}]`).join("\n") ?? "";
}

export function reasoningOf({ reasoning, reasoning_content, reasoning_details }: Message): string {
  const details = Array.isArray(reasoning_details) ? reasoning_details : [];
  const texts = details.flatMap((part) => {
    const text = typeof part === "object" && part !== null && !Array.isArray(part) && (part.text ?? part.summary);
    return typeof text === "string" ? text : [];
  });
  return reasoning || reasoning_content || texts.join("\n");
}

/** A reply that has no content is shown as its tool calls. */
function replyText(reply: Message | undefined): string {
  if (!reply) return "";
  const toolCalls = (reply.tool_calls ?? []).map((call) => `${call.function.name}(${call.function.arguments})`);
  return contentOf(reply) || toolCalls.join(" ");
}

/** Returns a pattern that finds the text literally, in upper or lower case. */
export function patternOf(text: string, flags = "i"): RegExp {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
}

function flatten(text: string): string {
  // Only the start of a long text is looked at, with room for white space that collapses.
  const start = text.slice(0, 8 * EXCERPT_LENGTH);
  return clip(start.replace(/\s+/g, " ").trim(), EXCERPT_LENGTH);
}

/** The text around the first match, if there is one. What the model said is looked at first. */
export function matchIn({ prompt, completion, error, example_id }: StoredResult, pattern: RegExp): string | undefined {
  const texts = [...completion, ...prompt].flatMap((message) => [
    contentOf(message),
    reasoningOf(message),
    message.refusal ?? "",
    ...(message.tool_calls ?? []).flatMap((call) => [call.function.name, call.function.arguments]),
  ]);
  for (const text of [...texts, error?.message ?? "", String(example_id)]) {
    const at = text.search(pattern);
    if (at >= 0) return at > BEFORE_MATCH ? `…${flatten(text.slice(at - BEFORE_MATCH))}` : flatten(text);
  }
  return undefined;
}

export function rowOf(place: Place, result: StoredResult, match?: string): Row {
  const { example_id, source, reward, metrics, stop_condition, error } = result;
  const question = result.prompt.findLast(({ role }) => role === "user") ?? result.prompt.at(-1);
  const reply = result.completion.findLast(({ role }) => role === "assistant");
  return {
    place,
    example_id,
    source,
    reward,
    metrics,
    stop_condition,
    error_code: error?.code ?? null,
    tokens: result.token_usage.policy?.completion_tokens ?? null,
    total_ms: result.timing.total_ms,
    prompt: flatten(question ? contentOf(question) : ""),
    excerpt: match ?? flatten(error?.message ?? replyText(reply)),
  };
}
