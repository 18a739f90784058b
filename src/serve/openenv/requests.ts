// What OpenEnv's clients send, and how it becomes a session's command.
import { z } from "zod";
import { isObject, type Json, type JsonObject, jsonObjectSchema } from "../../core/json.js";
import { validate } from "../../core/validation.js";
import type { Controls, SessionCommand } from "../../records/session.js";
import { takesObjects } from "./shapes.js";

const resetSchema = z.looseObject({
  seed: z.int().nullish(),
  episode_id: z.string().max(255).nullish(),
  row: jsonObjectSchema.nullish(),
  index: z.int().nullish(),
  split: z.enum(["train", "eval"]).nullish(),
  source: z.string().nullish(),
});
const toolCallSchema = z.strictObject({
  type: z.string(),
  tool_name: z.string(),
  arguments: jsonObjectSchema.default({}),
});
const messageSchema = z.union([z.string(), jsonObjectSchema]).optional();
const textActionSchema = z
  .strictObject({ message: messageSchema, text: messageSchema })
  .refine(({ message, text }) => (message === undefined) !== (text === undefined), 'it needs "message"');
const scoreSchema = z.strictObject({ message: messageSchema });

/** An episode's seed is from 0 up to this, so any other whole number is wrapped into that range. */
const SEED_LIMIT = 2 ** 31;

type Reset = z.output<typeof resetSchema>;

export function readReset(given: unknown): Reset {
  return validate(resetSchema, given ?? {}, "INVALID_INPUT", "reset");
}

export function readToolCall(action: JsonObject): { tool_name: string; arguments: Json } {
  return validate(toolCallSchema, action, "INVALID_INPUT", "The action");
}

/** Keys that rollpool does not know go into the row's `info`. `takeNextRow` is used when nothing picks a row. */
export function resetCommand(reset: Reset, takeNextRow: () => number): SessionCommand {
  const { seed, episode_id: _, row, index, split, source, ...info } = reset;
  return {
    op: "reset",
    row: row ? { ...row, ...(source && { source }) } : undefined,
    index: index ?? seed ?? takeNextRow(),
    split: split ?? undefined,
    source: source ?? undefined,
    seed: typeof seed === "number" ? ((seed % SEED_LIMIT) + SEED_LIMIT) % SEED_LIMIT : undefined,
    info,
  };
}

export function scoreCommand(given: unknown): SessionCommand {
  const { message } = validate(scoreSchema, given ?? {}, "INVALID_INPUT", "score");
  return { op: "score", message };
}

/** Any OpenEnv action may carry `metadata`, which is not part of the move. */
export function withoutMetadata({ metadata: _, ...action }: JsonObject): JsonObject {
  return action;
}

/** An action that is not an object travels as `action`. Where an environment reads text, `message` is a model's reply. */
export function actionCommand(given: JsonObject, { action_schema }: Controls): SessionCommand {
  const properties = action_schema?.properties;
  const hasOwnMetadataField = isObject(properties) && "metadata" in properties;
  const action = hasOwnMetadataField ? given : withoutMetadata(given);
  if (action_schema && takesObjects(action_schema)) return { op: "act", action };
  if (action_schema && action.action !== undefined) return { op: "act", action: action.action };
  const { message, text } = validate(textActionSchema, action, "INVALID_INPUT", "The action");
  return { op: "say", message: message ?? text ?? "" };
}
