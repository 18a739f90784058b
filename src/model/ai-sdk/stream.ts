// Folds what `doStream` gives into the result that `doGenerate` would have given.
import { isObject, tryParseJson } from "../../core/json.js";
import { fieldsOf } from "./reply.js";
import type { Part } from "./specification.js";

/** The events that begin, continue and end one part of text or of reasoning. */
const TEXT_EVENT = /^(text|reasoning)-(start|delta|end)$/;
/** The parts that arrive whole. A tool call's fragments come first, and are not needed. */
const WHOLE_PARTS: ReadonlySet<string> = new Set(["tool-call", "reasoning-file", "custom"]);

/**
 * Rejects if the stream holds an error, or ends early. With `compactArguments`, the spaces are taken out of each tool
 * call's arguments, as they are by an API whose unstreamed replies hold them as an object.
 */
export async function collectStream(stream: AsyncIterable<Part>, compactArguments: boolean): Promise<object> {
  const content: Part[] = [];
  const openParts = new Map<string, Part>();
  let warnings: unknown;
  let finish: Part | undefined;

  for await (const event of stream) {
    if (event.type === "error") throw event.error;
    if (event.type === "stream-start") warnings = event.warnings;
    if (event.type === "finish") finish = event;
    if (WHOLE_PARTS.has(event.type)) content.push(compactArguments ? withCompactInput(event) : event);

    const [, type, step] = TEXT_EVENT.exec(event.type) ?? [];
    if (type === undefined) continue;
    const key = `${type} ${event.id}`;
    let part = openParts.get(key);
    if (part === undefined) {
      part = { type, text: "" };
      content.push(part);
      openParts.set(key, part);
    }
    extend(part, event);
    if (step === "end") openParts.delete(key);
  }

  if (finish === undefined || !hasReason(finish)) throw new Error("The stream ended before the reply did.");
  return { ...finish, content, warnings };
}

/** A signature may come with any of a part's events. */
function extend(part: Part, { delta, providerMetadata }: Part): void {
  if (typeof delta === "string") part.text = `${part.text}${delta}`;
  for (const [provider, added] of Object.entries(fieldsOf(providerMetadata))) {
    const known = fieldsOf(part.providerMetadata);
    part.providerMetadata = { ...known, [provider]: { ...fieldsOf(known[provider]), ...fieldsOf(added) } };
  }
}

function withCompactInput(part: Part): Part {
  const parsed = typeof part.input === "string" ? tryParseJson(part.input) : undefined;
  return parsed === undefined ? part : { ...part, input: JSON.stringify(parsed) };
}

/** Most packages end even a stream that was cut short with a `finish` event, which then has no reason from the server. */
function hasReason({ finishReason }: Part): boolean {
  if (!isObject(finishReason)) return finishReason !== "unknown";
  return finishReason.unified !== "other" || finishReason.raw !== undefined;
}
