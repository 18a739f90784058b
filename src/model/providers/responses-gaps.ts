// llama.cpp serves the Responses API, but it and the AI SDK's package each leave out fields that the other requires.
// This fills them in. It changes nothing in what OpenAI itself sends.
import { isObject, type Json, type JsonObject, tryParseJson } from "../../core/json.js";
import { parseEvents } from "../stream.js";

export function withGapsFilled(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const body = typeof init?.body === "string" ? withMessageTypes(init.body) : init?.body;
    const response = await send(url, { ...init, body });
    return new Response(fillReply(await response.text()), response);
  };
}

/** OpenAI takes a message with or without its `type`, but llama.cpp refuses an assistant's message without it. */
function withMessageTypes(text: string): string {
  const body = tryParseJson(text);
  if (!isObject(body) || !Array.isArray(body.input)) return text;
  const isReply = (item: Json): item is JsonObject => isObject(item) && item.role === "assistant";
  const input = body.input.map((item) => (isReply(item) ? { type: "message", ...item } : item));
  return JSON.stringify({ ...body, input });
}

function fillReply(text: string): string {
  const whole = tryParseJson(text);
  if (isObject(whole)) return JSON.stringify(fillResponse(whole));
  const events = parseEvents(text)?.chunks ?? [];
  if (events.length === 0) return text;
  const itemIds: Json[] = [];
  return events
    .map((event) => `data: ${JSON.stringify(isObject(event) ? fillEvent(event, itemIds) : event)}\n\n`)
    .join("");
}

function fillResponse(response: JsonObject): JsonObject {
  if (!Array.isArray(response.output)) return response;
  return { ...response, output: response.output.map((item) => (isObject(item) ? fillItem(item) : item)) };
}

function fillItem(item: JsonObject): JsonObject {
  return item.call_id === undefined ? item : { id: item.call_id, ...item };
}

/** `itemIds` holds the ids of the stream's items so far. An item's place in it is its `output_index`. */
function fillEvent(event: JsonObject, itemIds: Json[]): JsonObject {
  if (isObject(event.response)) {
    // rollpool reads neither of these two fields.
    return { ...event, response: { created_at: 0, model: "", ...fillResponse(event.response) } };
  }
  const item = isObject(event.item) ? fillItem(event.item) : undefined;
  const id = item?.id ?? event.item_id;
  if (id === undefined) return event;
  if (!itemIds.includes(id)) itemIds.push(id);
  return { output_index: itemIds.indexOf(id), ...event, ...(item && { item }) };
}
