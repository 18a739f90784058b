// OpenAI's Responses API.

import { validate } from "../../../../core/validation.js";
import { openAiErrorBody } from "../chat.js";
import type { Dialect } from "../dialect.js";
import type { OutputItem } from "./output.js";
import { ResponseWriter } from "./reply.js";
import { droppedSettings, ENCRYPTED_REASONING, toChatRequest } from "./request.js";
import { requestSchema } from "./schema.js";
import { StoredResponses } from "./stored-responses.js";
import { OfferedTools } from "./tools.js";

export function responsesDialect(): Dialect {
  const stored = new StoredResponses();
  return {
    read(body) {
      const request = validate(requestSchema, body, "ENV_ERROR", "A Responses request");
      const items = stored.resolve(request);
      const tools = new OfferedTools(request.tools ?? [], items);
      const encryptsReasoning = request.include?.includes(ENCRYPTED_REASONING) ?? false;
      const onOutput = (responseId: string, output: OutputItem[]): void => {
        if (request.store !== false) stored.add(responseId, items, output);
      };
      return {
        request: toChatRequest(request, items, tools),
        dropped: droppedSettings(body, request),
        carriesReasoning: false,
        writer: (id) => new ResponseWriter({ id, body, tools, encryptsReasoning, onOutput }),
      };
    },
    errorBody: openAiErrorBody,
  };
}
