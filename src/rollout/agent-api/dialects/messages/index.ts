// Anthropic's Messages API.

import { validate } from "../../../../core/validation.js";
import type { Dialect } from "../dialect.js";
import { untranslatable } from "../translating.js";
import { messagesErrorBody, messagesWriter } from "./reply.js";
import { droppedSettings, toChatRequest } from "./request.js";
import { requestSchema } from "./schema.js";

export function messagesDialect(): Dialect {
  return {
    read(body) {
      const request = validate(requestSchema, body, "ENV_ERROR", "A Messages request");
      // This API would go on from the end of such a message, where a chat server begins a new one.
      const isPrefilled = request.messages.at(-1)?.role === "assistant";
      return {
        refusal: isPrefilled ? untranslatable("A prefill, which is a last message from the assistant,") : undefined,
        request: toChatRequest(request),
        dropped: droppedSettings(body, request),
        carriesReasoning: false,
        writer: (id) => messagesWriter(id, request),
      };
    },
    errorBody: messagesErrorBody,
  };
}
