// The text of a message as the page shows it. Search reads the same text, so whatever can be seen can be found.
import type { Message, ToolCall } from "../../../records/messages.js";

export type ContentPart = Exclude<Message["content"], string | null | undefined>[number];

/** Values nested more deeply than this stay JSON. */
const MAX_FIELD_DEPTH = 4;
const MAX_FIELDS = 200;

export function imageUrlOf({ image_url }: ContentPart): string | undefined {
  const url = typeof image_url === "object" && image_url !== null && "url" in image_url ? image_url.url : image_url;
  return typeof url === "string" ? url : undefined;
}

/** A part that is not text is named in brackets. A remote image is named by its URL too. */
export function partText(part: ContentPart): string {
  if (part.text !== undefined) return part.text;
  const url = imageUrlOf(part);
  if (url === undefined) return `[${part.type}]`;
  return /^data:/i.test(url) ? "[image]" : `[image: ${url}]`;
}

/** A message's role, and in self-play whose conversation it is in. */
export function speakerOf({ role, actor }: Message): string {
  if (!actor) return role;
  return `${role} ${role === "assistant" ? "as" : "to"} ${actor}`;
}

export function contentOf({ content }: Message): string {
  if (typeof content === "string") return content;
  return content?.map(partText).join("\n") ?? "";
}

export function reasoningOf({ reasoning, reasoning_content, reasoning_details }: Message): string {
  const details = Array.isArray(reasoning_details) ? reasoning_details : [];
  const texts = details.flatMap((part) => {
    const text = typeof part === "object" && part !== null && !Array.isArray(part) && (part.text ?? part.summary);
    return typeof text === "string" ? text : [];
  });
  return reasoning || reasoning_content || texts.join("\n");
}

export interface JsonField {
  /** Where the value is, as in `edits[0].text`. */
  path: string;
  text: string;
}

function fieldsUnder(value: unknown, path: string, depth: number): JsonField[] {
  if (typeof value === "string") return [{ path, text: value }];
  const json = JSON.stringify(value);
  const readsWell = depth > 0 && !json.includes("\\");
  if (typeof value !== "object" || value === null || readsWell || depth === MAX_FIELD_DEPTH) {
    return [{ path, text: json }];
  }
  const pathTo = (key: string): string => (Array.isArray(value) ? `${path}[${key}]` : path ? `${path}.${key}` : key);
  return Object.entries(value).flatMap(([key, inner]) => fieldsUnder(inner, pathTo(key), depth + 1));
}

/**
 * Takes apart a JSON object or list whose strings have escapes, as one that holds a program does. Returns undefined for
 * any other text, which reads best as it is.
 */
export function unescapedFields(json: string): JsonField[] | undefined {
  if (!json.includes("\\") || !/^\s*[[{]/.test(json)) return undefined;
  try {
    const fields = fieldsUnder(JSON.parse(json), "", 0);
    return fields.length <= MAX_FIELDS ? fields : undefined;
  } catch {
    // A model may write broken JSON, or nest it more deeply than it can be written out again.
    return undefined;
  }
}

function unescaped(json: string): string {
  const fields = unescapedFields(json);
  return fields?.map(({ path, text }) => `${path}: ${text}`).join(", ") ?? json;
}

export function callText({ function: { name, arguments: json } }: ToolCall): string {
  return `${name}(${unescaped(json)})`;
}

/** A reply that has no content is shown as its tool calls. */
export function replyText(reply: Message): string {
  return contentOf(reply) || (reply.tool_calls ?? []).map(callText).join(" ");
}

/** Every text of a message that a search looks in. JSON is there both without its escapes and as it was sent. */
export function textsOf(message: Message): string[] {
  const content = contentOf(message);
  const calls = message.tool_calls ?? [];
  return [
    message.role === "tool" ? unescaped(content) : "",
    content,
    reasoningOf(message),
    message.refusal ?? "",
    calls.map(callText).join(" "),
    ...calls.map((call) => call.function.arguments),
  ];
}
