// What a judge is shown of a rollout, as text and images.
import type { Message } from "../../records/messages.js";
import { unusableAnswer } from "../answers.js";
import { afterThinking } from "../thinking.js";

export interface Material {
  prompt: readonly Message[];
  completion: readonly Message[];
  references: string[];
  /** What the parser found in the last reply. */
  reply: string;
  showsImages: boolean;
}

/** One thing that was said or done, under the name of its kind. */
export type Part = [name: string, text: string];

type ContentPart = Extract<Message["content"], unknown[]>[number];

export function shownAnswers(answer: unknown, isNeeded: boolean): string[] {
  const isMissing = answer === null || answer === undefined || answer === "";
  if (isMissing && isNeeded) throw unusableAnswer(answer, "given, since the judge's template has {answer}");
  if (isMissing) return [];
  return [typeof answer === "string" ? answer : JSON.stringify(answer)];
}

/** Whether a completion is more than one reply in words. */
export function hasSteps(completion: readonly Message[]): boolean {
  return completion.length > 1 || Boolean(completion[0]?.tool_calls?.length);
}

/** A server reads the likes of <|im_end|> as the end of the message, wherever they stand. */
export function breakControlTokens(text: string): string {
  return text.replace(/<(?=[|｜]|(?:start|end)_of_turn>)|\[(?=\/?INST\])/g, "$& ");
}

/** Turns messages into text, in which each image has a number. It keeps the images for the judge's own message. */
export class Transcriber {
  readonly #showsImages: boolean;
  /** Each distinct image, by its JSON. */
  readonly #images = new Map<string, { part: ContentPart; name: string }>();

  constructor(showsImages: boolean) {
    this.#showsImages = showsImages;
  }

  textOf({ content }: Message): string {
    if (typeof content === "string") return content;
    return content?.map((part) => part.text ?? `[${this.#nameOf(part)}]`).join("") ?? "";
  }

  /** A prompt as one text, with each message after its role. */
  promptText(prompt: readonly Message[]): string {
    const lines = (message: Message): string[] => [
      `${message.role}: ${this.textOf(message)}`,
      ...toolCallsOf(message).map(([name, text]) => `${name}: ${text}`),
    ];
    return prompt.flatMap(lines).join("\n\n");
  }

  /** Each message and tool call, without the policy's thinking. `reply` stands for the text of its last message. */
  steps(completion: readonly Message[], reply: string): Part[] {
    const lastReply = completion.findLastIndex(({ role }) => role === "assistant");
    return completion.flatMap((message, index): Part[] => {
      const text = this.textOf(message);
      if (message.role === "tool") return [["tool_result", text]];
      // A role may be any text, so it cannot be the name of a block.
      if (message.role !== "assistant") return [[message.role === "system" ? "system" : "user", text]];
      const said = index === lastReply ? reply : afterThinking(text).trim();
      return said ? [["assistant", said], ...toolCallsOf(message)] : toolCallsOf(message);
    });
  }

  /** The judge's message: the images that the text names, and then the text. */
  userMessage(text: string): Message {
    if (this.#images.size === 0) return { role: "user", content: text };
    const images = [...this.#images.values()].flatMap(({ part, name }) => [{ type: "text", text: `[${name}]` }, part]);
    return { role: "user", content: [...images, { type: "text", text }] };
  }

  #nameOf(part: ContentPart): string {
    if (part.type !== "image_url") return `${part.type}, not shown`;
    if (!this.#showsImages) return "image, not shown";
    const key = JSON.stringify(part);
    const image = this.#images.get(key) ?? { part, name: `image ${this.#images.size + 1}` };
    this.#images.set(key, image);
    return image.name;
  }
}

function toolCallsOf({ tool_calls }: Message): Part[] {
  return (tool_calls ?? []).map(({ function: called }) => ["tool_call", `${called.name}(${called.arguments})`]);
}
