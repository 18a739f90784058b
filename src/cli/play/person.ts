import { createInterface } from "node:readline";
import { canonicalJson } from "../../core/json.js";
import type { Message, ToolDefinition } from "../../records/messages.js";
import { log, print, showPrompt } from "../terminal.js";
import { UsageError } from "../usage-error.js";
import { renderTools, renderTurn } from "./render.js";
import { parseReply, readReply } from "./syntax.js";

interface Request {
  model: string;
  messages: Message[];
  tools?: ToolDefinition[];
}

/** A chat client whose model is whoever is at standard input. */
export class Person {
  readonly chat = { completions: { create: (request: Request) => this.#enqueue(request) } };
  readonly #lines = createInterface({ input: process.stdin, terminal: false, crlfDelay: Number.POSITIVE_INFINITY })[
    Symbol.asyncIterator
  ]();
  readonly #onEnd: () => void;
  /** An agent may make several calls at once; a person answers one at a time. */
  #queue: Promise<unknown> = Promise.resolve();
  #seen: string[] = [];
  #tools = "";
  #turns = 0;

  /** `onEnd` is called when a reply is wanted and the input has ended. */
  constructor(onEnd: () => void) {
    this.#onEnd = onEnd;
  }

  /** Shows what follows the part of `messages` that is on the screen already. */
  show(messages: readonly Message[]): void {
    const keys = messages.map(keyOf);
    const firstNew = keys.findIndex((key, at) => key !== this.#seen[at]);
    for (const message of firstNew < 0 ? [] : messages.slice(firstNew)) print(renderTurn(message));
    this.#seen = keys;
  }

  #enqueue(request: Request): Promise<object> {
    const answer = this.#queue.then(() => this.#answer(request));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  async #answer({ messages, tools = [] }: Request): Promise<object> {
    this.show(messages);
    const offered = renderTools(tools);
    if (offered !== this.#tools) print(offered);
    this.#tools = offered;
    const message = await this.#ask(tools);
    this.#seen.push(keyOf(message));
    // A terminal has shown it as it was typed.
    print(process.stdin.isTTY ? "" : renderTurn(message));
    return { choices: [{ index: 0, message, finish_reason: message.tool_calls ? "tool_calls" : "stop" }] };
  }

  async #ask(tools: readonly ToolDefinition[]): Promise<Message> {
    for (;;) {
      const text = await readReply(async (first) => {
        if (process.stdin.isTTY) showPrompt(first ? "> " : ". ");
        return (await this.#lines.next()).value;
      });
      if (text === undefined) {
        this.#onEnd();
        throw new Error("The input has ended.");
      }
      try {
        return parseReply(text, tools, this.#turns++);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        log(`Not sent: ${error.message}`);
      }
    }
  }
}

function keyOf({ role, content, tool_calls }: Message): string {
  return canonicalJson([role, content || "", tool_calls?.map((call) => call.function) ?? []]);
}
