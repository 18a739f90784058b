// Writes the policy's reply as a Messages reply, whole or streamed.

import type { JsonObject } from "../../../../core/json.js";
import type { ChatCompletion } from "../../../../records/context.js";
import { isFiltered } from "../../../../records/finish-reason.js";
import type { ApiFailure } from "../../failure.js";
import { type AnswerWriter, type NamedEvent, namedEvent } from "../dialect.js";
import { argumentsObject, reasoningOf } from "../translating.js";
import { wantsThinking } from "./request.js";
import type { MessagesRequest } from "./schema.js";
import { idForAgent } from "./tool-ids.js";

/** Clients drop thinking that has no signature. The policy's real one stays with the rollout, which puts it back. */
const SIGNATURE = Buffer.from("rollpool").toString("base64");

const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  404: "not_found_error",
  413: "request_too_large",
};

type Block =
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "text"; text: string }
  | { type: "tool_use"; id: string; name: string; input: JsonObject };

export function messagesErrorBody({ status, kind, message }: ApiFailure): NamedEvent {
  // This API has no codes, so agents know a full context by these words.
  const text = kind === "context_full" ? `prompt is too long. ${message}` : message;
  return { type: "error", error: { type: ERROR_TYPES[status] ?? "invalid_request_error", message: text } };
}

export function messagesWriter(id: string, request: MessagesRequest): AnswerWriter {
  const head = { id: `msg_${id}`, type: "message", role: "assistant", model: request.model };
  return {
    body: (reply) => ({ ...head, content: blocksOf(reply, request), ...stopOf(reply, request), usage: usageOf(reply) }),
    keepAlive: () => namedEvent({ type: "ping" }),
    events(reply) {
      const usage = usageOf(reply);
      const start = {
        ...head,
        content: [],
        stop_reason: null,
        stop_sequence: null,
        usage: { ...usage, output_tokens: 0 },
      };
      const events = [
        { type: "message_start", message: start },
        ...blocksOf(reply, request).flatMap(blockEvents),
        { type: "message_delta", delta: stopOf(reply, request), usage },
        { type: "message_stop" },
      ];
      return events.map(namedEvent).join("");
    },
    failureEvents: (failure) => namedEvent(messagesErrorBody(failure)),
  };
}

function blocksOf(reply: ChatCompletion, request: MessagesRequest): Block[] {
  const [{ message }] = reply.choices;
  const blocks: Block[] = [];
  // A client that has not asked for thinking expects the text to come first.
  const thinking = wantsThinking(request) ? reasoningOf(reply) : "";
  if (thinking !== "") blocks.push({ type: "thinking", thinking, signature: SIGNATURE });
  const text = message.content || message.refusal || "";
  if (text !== "" || !message.tool_calls) blocks.push({ type: "text", text });
  for (const { id, function: called } of message.tool_calls ?? []) {
    blocks.push({
      type: "tool_use",
      id: idForAgent(id, request),
      name: called.name,
      input: argumentsObject(called.arguments),
    });
  }
  return blocks;
}

function blockEvents(block: Block, index: number): NamedEvent[] {
  const { empty, deltas } = inPieces(block);
  return [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

/** The fields that a block starts without, and the deltas that fill them. */
function inPieces(block: Block): { empty: object; deltas: object[] } {
  switch (block.type) {
    case "text":
      return { empty: { text: "" }, deltas: [{ type: "text_delta", text: block.text }] };
    case "tool_use":
      return {
        empty: { input: {} },
        deltas: [{ type: "input_json_delta", partial_json: JSON.stringify(block.input) }],
      };
    case "thinking":
      return {
        empty: { thinking: "", signature: "" },
        deltas: [
          { type: "thinking_delta", thinking: block.thinking },
          { type: "signature_delta", signature: block.signature },
        ],
      };
  }
}

function stopOf({ choices: [choice] }: ChatCompletion, { stop_sequences }: MessagesRequest): object {
  const because = (stop_reason: string): object => ({ stop_reason, stop_sequence: null });
  if (choice.finish_reason === "length") return because("max_tokens");
  if (isFiltered(choice.finish_reason) || choice.message.refusal) return because("refusal");
  if (choice.message.tool_calls) return because("tool_use");
  // Chat completions do not say which sequence ended a reply, but vLLM and SGLang do, under these names.
  const matched = ["stop_reason", "matched_stop"].map((key): unknown => Reflect.get(choice, key));
  const stop_sequence = stop_sequences?.find((sequence) => matched.includes(sequence));
  return stop_sequence === undefined ? because("end_turn") : { stop_reason: "stop_sequence", stop_sequence };
}

/** In this API, the input does not include what was read from the cache. */
function usageOf({ usage }: ChatCompletion): object {
  const cached = usage?.cached_tokens ?? 0;
  return {
    input_tokens: (usage?.prompt_tokens ?? 0) - cached,
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: cached,
    output_tokens: usage?.completion_tokens ?? 0,
  };
}
