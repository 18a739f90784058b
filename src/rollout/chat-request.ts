// Converts the chat requests that an environment's own code makes, and the replies that it gets.

import { z } from "zod";
import { RollpoolError } from "../core/errors.js";
import { cloneJson, isObject, toJson } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { validate } from "../core/validation.js";
import type { ModelReply } from "../model/reply.js";
import type { ChatCompletion } from "../records/context.js";
import { type Message, type ToolDefinition, toMessages, toolDefinitionSchema } from "../records/messages.js";
import { readSamplingArgs } from "../records/sampling.js";
import type { RequestOptions } from "./policy-turn.js";

const toolsSchema = z
  .array(z.custom<ToolDefinition>((tool) => toolDefinitionSchema.safeParse(tool).success, "must be a function tool"))
  .nullish();

/** Returns a checked copy of a chat request that an environment's own code made. */
export function readRequest(
  given: unknown,
  to: string,
  { maxDepth }: Limits,
): RequestOptions & { model: unknown; messages: Message[] } {
  const subject = `A request to ${to}`;
  const { model, messages, tools, ...sampling } = isObject(given) ? given : {};
  if (!Array.isArray(messages)) throw new RollpoolError("ENV_ERROR", `${subject} needs a list of messages.`);
  return {
    model,
    messages: toMessages(messages, "user", `${subject}: messages`, maxDepth),
    tools: validate(toolsSchema, toJson(tools, subject, maxDepth), "ENV_ERROR", `${subject}: tools`) ?? null,
    sampling: readSamplingArgs(sampling),
  };
}

/** Returns a copy of a reply, which the environment may change without changing the record. */
export function toCompletion({ body, choice, message, finishReason, usage }: ModelReply): ChatCompletion {
  return {
    ...body,
    choices: [{ ...choice, message: cloneJson(message), finish_reason: finishReason }],
    usage: usage && { ...usage },
  };
}
