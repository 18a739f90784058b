// What OpenEnv's clients expect to read.
import { isObject, type Json, type JsonObject } from "../../core/json.js";
import { textOf } from "../../records/messages.js";
import type { Controls, SessionReply } from "../../records/session.js";

export interface StepResult {
  observation: object;
  reward: number | null;
  done: boolean;
  metadata?: object;
}

export function asObject(observation: Json): JsonObject {
  return isObject(observation) ? observation : { value: observation };
}

export function takesObjects(schema: JsonObject): boolean {
  const choices = schema.anyOf ?? schema.oneOf;
  return Array.isArray(choices) ? choices.every((one) => isObject(one) && takesObjects(one)) : schema.type === "object";
}

export function observationOf({ observation, messages }: SessionReply, controls: Controls): object {
  return controls.action_schema ? asObject(observation) : { text: messages.map(textOf).join("\n\n"), messages };
}

/** An environment with no step rewards gives its rubric's reward on the last step. */
export function toStepResult(reply: SessionReply, observation: object, hidden: readonly string[]): StepResult {
  const { messages, outcome, task, tools } = reply;
  const result = { observation, reward: reply.reward ?? outcome?.reward ?? null, done: outcome !== null };
  // Typed clients read metadata only inside the observation. An environment's own field of that name wins there.
  const withMetadata = (metadata: object): StepResult => ({
    ...result,
    observation: "metadata" in observation ? observation : { ...observation, metadata },
    metadata,
  });
  if (task) return withMetadata({ ...task, prompt: messages, tools });
  if (!outcome) return result;
  const metrics = Object.fromEntries(Object.entries(outcome.metrics).filter(([name]) => !hidden.includes(name)));
  return withMetadata({ stop_condition: outcome.stop_condition, episode_reward: outcome.reward, metrics });
}

export function listTools({ tools }: Controls, schemaKey: "input_schema" | "inputSchema"): object[] {
  return (tools ?? []).map(({ function: { name, description = "", parameters = {} } }) => ({
    name,
    description,
    [schemaKey]: parameters,
  }));
}

/** Gives a tool's result in FastMCP's shape, in which OpenEnv's clients look for `data`. */
export function toolResult({ messages, observation: data }: SessionReply): object {
  const content = [{ type: "text", text: messages.map(textOf).join("") }];
  return { content, structured_content: isObject(data) ? data : { result: data }, meta: null, data, is_error: false };
}

const object = (properties: object, required: string[] = []): object => ({ type: "object", properties, required });
const MESSAGE_SCHEMA = { type: "string", description: "The model's reply." };
const TEXT_OBSERVATION_SCHEMA = object(
  { text: { type: "string" }, messages: { type: "array", items: { type: "object" } } },
  ["text", "messages"],
);
const TOOL_CALL_SCHEMA = object(
  { type: { const: "call_tool" }, tool_name: { type: "string" }, arguments: { type: "object" } },
  ["type", "tool_name"],
);

function actionSchema({ action_schema, tools }: Controls): object {
  if (action_schema && takesObjects(action_schema)) return action_schema;
  if (action_schema && action_schema.type !== "string") return object({ action: action_schema }, ["action"]);
  const textAction = object({ message: MESSAGE_SCHEMA }, ["message"]);
  return tools
    ? { type: "object", anyOf: [TOOL_CALL_SCHEMA, object({ type: { const: "list_tools" } }, ["type"]), textAction] }
    : textAction;
}

function observationSchema({ action_schema, observation_schema }: Controls): object {
  if (!action_schema) return TEXT_OBSERVATION_SCHEMA;
  if (!observation_schema) return { type: "object" };
  return takesObjects(observation_schema) ? observation_schema : object({ value: observation_schema }, ["value"]);
}

export function schemasOf(all: readonly Controls[]): object {
  const forAnySource = (schemaOf: (controls: Controls) => object): object =>
    all.length === 1 && all[0] ? schemaOf(all[0]) : { type: "object", anyOf: all.map(schemaOf) };
  const state = object({ episode_id: { type: ["string", "null"] }, step_count: { type: "integer" } });
  const observation = forAnySource(observationSchema);
  return { action: forAnySource(actionSchema), observation, reset_observation: observation, state };
}
