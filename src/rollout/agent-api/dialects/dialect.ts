// The contract between the request handler and the APIs that an agent may speak. Each sibling implements one API.

import type { JsonObject } from "../../../core/json.js";
import type { ChatCompletion } from "../../../records/context.js";
import type { Message, ToolDefinition } from "../../../records/messages.js";
import type { ApiFailure } from "../failure.js";

/** One API, as one rollout's agent speaks it. */
export interface Dialect {
  /** Turns a request into a chat request. Throws an error that names whatever cannot be translated. */
  read(body: JsonObject): Translation;
  errorBody(failure: ApiFailure): object;
}

/** A request in the form of chat completions. Every key that is not named here is a sampling argument. */
export interface ChatRequest extends Record<string, unknown> {
  messages: Message[];
  tools?: ToolDefinition[] | null;
}

export interface Translation {
  request: ChatRequest;
  /** The names of the request's settings that the policy will not get, although they could have changed its reply. */
  dropped: string[];
  /** Set if the request's tokens can be counted, but the policy cannot answer it. */
  refusal?: Error;
  /** Whether a reply comes back in this API with all that the policy said, so that what it lacks was cut on purpose. */
  carriesReasoning: boolean;
  /** Makes the writer of the answer. `id` is the model call's, and is the same for each retry of it. */
  writer(id: string): AnswerWriter;
}

export interface AnswerWriter {
  /** The body of an answer that is not streamed. */
  body(reply: ChatCompletion): object;
  /** The rest are the text of server-sent events. Any number of keep-alives come before the reply or the failure. */
  keepAlive(): string;
  events(reply: ChatCompletion): string;
  failureEvents(failure: ApiFailure): string;
}

export interface NamedEvent extends Record<string, unknown> {
  type: string;
}

export function namedEvent(event: NamedEvent): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

export function nowInSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
