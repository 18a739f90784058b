import type { JsonObject } from "../../../../core/json.js";
import type { ChatCompletion } from "../../../../records/context.js";
import { isFiltered } from "../../../../records/finish-reason.js";
import type { ApiFailure } from "../../failure.js";
import { openAiErrorBody } from "../chat.js";
import { type AnswerWriter, type NamedEvent, namedEvent, nowInSeconds } from "../dialect.js";
import { itemEvents, type OutputItem, outputOf } from "./output.js";
import type { OfferedTools } from "./tools.js";

/** The settings that a response repeats from its request, with their defaults. */
const ECHOED: JsonObject = {
  model: "",
  instructions: null,
  max_output_tokens: null,
  metadata: {},
  parallel_tool_calls: true,
  previous_response_id: null,
  reasoning: null,
  store: true,
  temperature: null,
  text: { format: { type: "text" } },
  tool_choice: "auto",
  tools: [],
  top_p: null,
};

interface ResponseOptions {
  id: string;
  body: JsonObject;
  tools: OfferedTools;
  encryptsReasoning: boolean;
  onOutput(responseId: string, output: OutputItem[]): void;
}

/** Writes the policy's reply as a response, whole or streamed. */
export class ResponseWriter implements AnswerWriter {
  readonly #options: ResponseOptions;
  /** The response as it is before the policy has replied. */
  readonly #pending: { id: string } & JsonObject;
  #eventCount = 0;

  constructor(options: ResponseOptions) {
    const echoed = Object.entries(ECHOED).map(([key, fallback]) => [key, options.body[key] ?? fallback]);
    this.#options = options;
    this.#pending = {
      id: `resp_${options.id}`,
      object: "response",
      created_at: nowInSeconds(),
      status: "in_progress",
      error: null,
      incomplete_details: null,
      output: [],
      usage: null,
      ...Object.fromEntries(echoed),
    };
  }

  body(reply: ChatCompletion): { status: string; output: OutputItem[] } {
    const reason = whyIncomplete(reply);
    const status = reason ? "incomplete" : "completed";
    const output = outputOf(reply, { ...this.#options, status });
    this.#options.onOutput(this.#pending.id, output);
    const ending = { status, output, incomplete_details: reason && { reason }, usage: usageOf(reply) };
    return { ...this.#pending, ...ending };
  }

  /** This is an event and not a comment, because Codex gives up on a stream that has had no event for a while. */
  keepAlive(): string {
    return this.#write([{ type: "response.in_progress", response: this.#pending }]);
  }

  events(reply: ChatCompletion): string {
    const response = this.body(reply);
    const start = this.keepAlive();
    return (
      start + this.#write([...response.output.flatMap(itemEvents), { type: `response.${response.status}`, response }])
    );
  }

  /** The SDKs throw on the first of these events, and Codex reads the second. */
  failureEvents(failure: ApiFailure): string {
    const { error } = openAiErrorBody(failure);
    // Codex asks again after any other code.
    const code = failure.kind === "context_full" ? error.code : "invalid_prompt";
    const response = { ...this.#pending, status: "failed", error: { code, message: failure.message } };
    return this.#write([
      { ...error, type: "error", error },
      { type: "response.failed", response },
    ]);
  }

  #write(events: readonly NamedEvent[]): string {
    const opening = this.#eventCount === 0 ? [{ type: "response.created", response: this.#pending }] : [];
    return [...opening, ...events]
      .map((event) => namedEvent({ ...event, sequence_number: this.#eventCount++ }))
      .join("");
  }
}

function whyIncomplete({ choices: [{ finish_reason }] }: ChatCompletion): string | null {
  if (finish_reason === "length") return "max_output_tokens";
  return isFiltered(finish_reason) ? "content_filter" : null;
}

function usageOf({ usage }: ChatCompletion): object {
  return {
    input_tokens: usage?.prompt_tokens ?? 0,
    input_tokens_details: { cached_tokens: usage?.cached_tokens ?? 0 },
    output_tokens: usage?.completion_tokens ?? 0,
    output_tokens_details: { reasoning_tokens: usage?.reasoning_tokens ?? 0 },
    total_tokens: usage?.total_tokens ?? 0,
  };
}
