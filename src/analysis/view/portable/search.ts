import type { OtherCall } from "../../../records/other-calls.js";
import type { StoredResult } from "../../../records/result.js";
import { textsOf } from "./message-text.js";

/** Text that is copied from the table may have the marks of a cut at its ends. */
function trimmed(search: string): string {
  return search.trim().replace(/^…|…$/g, "").trim() || search;
}

/** Returns a pattern that finds the text in upper or lower case, with any white space where it has some. */
export function patternOf(search: string, flags = "i"): RegExp {
  const literal = trimmed(search).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(literal.replace(/\s+/g, "\\s+"), flags);
}

/** A pattern for each word. JSON writes letters and digits as they are, so a result that lacks one cannot match. */
export function wordPatternsOf(search: string): RegExp[] {
  return [...new Set(search.match(/[\p{L}\p{N}]+/gu))].map((word) => new RegExp(word, "i"));
}

export function textsOfCall({ messages, reply, error }: OtherCall): string[] {
  const texts = (reply ? [reply, ...messages] : messages).flatMap(textsOf);
  return error ? [...texts, `${error.code} ${error.message}`] : texts;
}

/** What the model said is looked at first. */
function* searchedTexts(result: StoredResult): Generator<string> {
  const { prompt, completion, error, warnings, reasons = {}, other_calls = [], answer } = result;
  for (const message of [...completion, ...prompt]) yield* textsOf(message);
  if (error) yield* [error.message, `${error.code} ${error.message}`, error.stack ?? ""];
  for (const { code, name, message } of warnings) yield `${code} (${name}): ${message}`;
  yield* Object.values(reasons);
  for (const call of other_calls) yield* textsOfCall(call);
  if (answer !== null) yield typeof answer === "string" ? answer : JSON.stringify(answer);
  yield String(result.example_id);
}

/** The first text that has a match, and where in it the match begins. */
export function findIn(result: StoredResult, pattern: RegExp): { text: string; at: number } | undefined {
  for (const text of searchedTexts(result)) {
    const at = text.search(pattern);
    if (at >= 0) return { text, at };
  }
  return undefined;
}
