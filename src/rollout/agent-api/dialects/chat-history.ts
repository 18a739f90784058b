import type { JsonObject } from "../../../core/json.js";
import type { Message, ToolCall } from "../../../records/messages.js";

export type ContentPart = { type: "text"; text: string } | ({ type: "image_url" | "file" } & JsonObject);

const MEDIA_FOLLOWS = "The result's images and files are in the next message.";

/** Collects another API's conversation as chat messages, in a form that any policy's server takes. */
export class ChatHistory {
  readonly #messages: Message[] = [];
  /** The images and files of the latest tool results. Most servers take these only from the user. */
  #toolMedia: ContentPart[] = [];
  /** The assistant's message that further parts would belong to. */
  #reply: Message | undefined;

  /** Many servers take only one system message, and only at the start, so later instructions come from the user. */
  addInstructions(parts: readonly ContentPart[]): void {
    const [first, second] = this.#messages;
    const text = joinTexts(parts);
    const isAtStart = first === undefined || (first.role === "system" && second === undefined);
    if (!isAtStart || !parts.every(isText)) this.addUser(parts);
    else if (text === "") return;
    else if (first) first.content = `${first.content}\n\n${text}`;
    else this.#add({ role: "system", content: text });
  }

  addUser(parts: readonly ContentPart[]): void {
    if (parts.length > 0) this.#add({ role: "user", content: parts.every(isText) ? joinTexts(parts) : [...parts] });
  }

  addToolResult(callId: string, parts: readonly ContentPart[]): void {
    const media = parts.filter((part) => !isText(part));
    const content = joinTexts(media.length === 0 ? parts : [...parts, textPart(MEDIA_FOLLOWS)]);
    this.#reply = undefined;
    this.#messages.push({ role: "tool", tool_call_id: callId, content });
    if (media.length > 0) this.#toolMedia.push(textPart(`From the result of tool call ${callId}:`), ...media);
  }

  addReasoning(text: string): void {
    if (text === "") return;
    const reply = this.#openReply();
    reply.reasoning_content = (reply.reasoning_content ?? "") + text;
  }

  addReplyText(text: string): void {
    const reply = this.#openReply();
    reply.content = `${reply.content ?? ""}${text}`;
  }

  addToolCall(id: string, name: string, args: string): void {
    const call: ToolCall = { id, type: "function", function: { name, arguments: args } };
    const reply = this.#openReply();
    reply.tool_calls ??= [];
    reply.tool_calls.push(call);
    reply.content ||= null;
  }

  /** Whether the assistant's latest message is still open, and holds text and no tool call. */
  get endsWithReplyText(): boolean {
    return Boolean(this.#reply?.content) && !this.#reply?.tool_calls;
  }

  /** Makes the assistant's next part begin a new message. */
  endReply(): void {
    this.#reply = undefined;
  }

  finish(): Message[] {
    this.#addToolMedia();
    return this.#messages;
  }

  #openReply(): Message {
    const reply = this.#reply ?? { role: "assistant", content: "" };
    if (reply !== this.#reply) this.#add(reply);
    this.#reply = reply;
    return reply;
  }

  #add(message: Message): void {
    this.#addToolMedia();
    this.#reply = undefined;
    this.#messages.push(message);
  }

  #addToolMedia(): void {
    if (this.#toolMedia.length > 0) this.#messages.push({ role: "user", content: this.#toolMedia });
    this.#toolMedia = [];
  }
}

export function textPart(text: string): ContentPart {
  return { type: "text", text };
}

function isText(part: ContentPart): part is Extract<ContentPart, { type: "text" }> {
  return part.type === "text";
}

function joinTexts(parts: readonly ContentPart[]): string {
  const texts = parts.filter(isText).map(({ text }) => text);
  return texts.filter((text) => text !== "").join("\n\n");
}
