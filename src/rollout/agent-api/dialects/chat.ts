// OpenAI's chat completions. The policy is asked in this form, so a request needs no translation.

import { isObject, type JsonObject } from "../../../core/json.js";
import type { Limits } from "../../../core/limits.js";
import type { ChatCompletion } from "../../../records/context.js";
import { readRequest } from "../../chat-request.js";
import type { ApiFailure } from "../failure.js";
import { type AnswerWriter, type Dialect, nowInSeconds } from "./dialect.js";

export function chatDialect(limits: Limits): Dialect {
  return {
    read(body) {
      const { stream: _, stream_options: __, ...rest } = body;
      const { messages, tools, sampling } = readRequest(rest, "the policy", limits);
      return {
        request: { messages, tools, ...sampling },
        dropped: [],
        carriesReasoning: true,
        writer: (id) => chatWriter(id, body),
      };
    },
    errorBody: openAiErrorBody,
  };
}

export function openAiErrorBody({ kind, code, message }: ApiFailure): { error: JsonObject } {
  const openAiCode = { context_full: "context_length_exceeded", bad_key: "invalid_api_key", other: code }[kind];
  // LiteLLM reads no code, and knows a full context by these words.
  const text = kind === "context_full" ? `This model's maximum context length is exceeded. ${message}` : message;
  return { error: { message: text, type: "invalid_request_error", param: null, code: openAiCode } };
}

function chatWriter(id: string, { model, stream_options }: JsonObject): AnswerWriter {
  const head = { id: `chatcmpl-${id}`, created: nowInSeconds(), model };
  return {
    body: (reply) => ({ ...head, object: "chat.completion", ...reply, choices: [choiceOf(reply)] }),
    keepAlive: () => ": keep-alive\n\n",
    events(reply) {
      const { message, finish_reason, logprobs } = choiceOf(reply);
      // The reply is already whole, so a stream carries it in one chunk.
      const delta = { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ index, ...call })) };
      const chunks: object[] = [{ choices: [{ index: 0, delta, finish_reason, logprobs }] }];
      // OpenAI's SDK counts the logprobs of a stream's first chunk twice, so a chunk with none goes before them.
      if (logprobs) chunks.unshift({ choices: [{ index: 0, delta: { role: "assistant" }, finish_reason: null }] });
      if (isObject(stream_options) && stream_options.include_usage) chunks.push({ choices: [], usage: reply.usage });
      const events = chunks.map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
      return [...events, "[DONE]"].map(dataEvent).join("");
    },
    failureEvents: (failure) => dataEvent(JSON.stringify(openAiErrorBody(failure))),
  };
}

function choiceOf({ choices: [choice] }: ChatCompletion): ChatCompletion["choices"][0] & { index: number } {
  const finish_reason = choice.finish_reason ?? (choice.message.tool_calls ? "tool_calls" : "stop");
  return { index: 0, ...choice, finish_reason };
}

function dataEvent(data: string): string {
  return `data: ${data}\n\n`;
}
