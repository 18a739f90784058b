// What a peer may send. Keys that are not listed here are never read: among them, the names of variables.
import { z } from "zod";
import { unpack } from "../../backend/protocol/frames.js";
import { RollpoolError } from "../../core/errors.js";
import { jsonObjectSchema, toJson } from "../../core/json.js";
import { validate, wholeNumber } from "../../core/validation.js";
import { option, words } from "../../core/wording.js";
import { callOptionsSchema } from "../../run/options.js";
import type { Host } from "../core/host.js";

const name = z.string().min(1).max(1000);
const split = z.enum(["train", "eval"]);

/** A task names a row, which stays on the workers. python/src/rollpool_taskset makes these. */
const taskSchema = z.looseObject({
  key: name,
  split,
  row: wholeNumber(0),
  input_hash: name,
  system_prompt: z.null("cannot be set, because the environment makes its own prompts").optional(),
  timeout_ms: callOptionsSchema.shape.timeoutMs.nullish(),
  max_total_tokens: callOptionsSchema.shape.maxTotalTokens.nullish(),
  env_seed: callOptionsSchema.shape.envSeed.nullish(),
});
export type TaskData = z.output<typeof taskSchema>;

const runSchema = z.object({
  task_data: taskSchema,
  client: z.object({
    type: z.enum(["train", "eval"]),
    base_url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).max(4000),
    headers: jsonObjectSchema.nullish(),
    headers_from_env: jsonObjectSchema.nullish(),
    renderer: jsonObjectSchema.nullish(),
  }),
  model: name,
  sampling: jsonObjectSchema,
});
export type RunRequest = z.output<typeof runSchema>;

const cancelSchema = z.object({ request_id: z.string() });

/** `tasks` is no method of verifiers. The taskset asks it for one page of a split. */
const tasksSchema = z.object({ split, offset: wholeNumber(0) });
export type TasksRequest = z.output<typeof tasksSchema>;

type PeerRequest =
  | { method: "health" }
  | { method: "cancel"; body: z.output<typeof cancelSchema> }
  | { method: "tasks"; body: TasksRequest }
  | { method: "run"; body: RunRequest };

const ONLY_VERSION = "This host speaks the protocol of verifiers 0.4.0, and no other.";

/** Reads the frames that follow a request's id. Throws for anything that is not a request. */
export function readRequest(frames: readonly Buffer[], { settings, pool }: Host): PeerRequest {
  const [method, bytes] = frames;
  if (!method || !bytes || frames.length > 2) {
    throw new RollpoolError("PROTOCOL_ERROR", `A request has three frames: id, method and body. ${ONLY_VERSION}`);
  }
  if (bytes.length > settings.maxMessageBytes) {
    const message = words`The request is larger than ${settings.maxMessageBytes} bytes (${option("maxMessageBytes")}).`;
    throw new RollpoolError("LIMIT_EXCEEDED", message);
  }
  const body = toJson(unpack(bytes, "the body"), "The request", pool.limits.maxDepth);
  switch (method.toString("utf8", 0, 100)) {
    case "health":
      return { method: "health" };
    case "cancel":
      return { method: "cancel", body: validate(cancelSchema, body, "PROTOCOL_ERROR", "The cancel is not valid") };
    case "tasks":
      return { method: "tasks", body: validate(tasksSchema, body, "PROTOCOL_ERROR", "The request is not valid") };
    case "run": {
      const subject = 'A run needs a task of the taskset "rollpool-taskset", and a client of verifiers 0.4.0';
      return { method: "run", body: validate(runSchema, body, "PROTOCOL_ERROR", subject) };
    }
    default:
      throw new RollpoolError("PROTOCOL_ERROR", `There is no such method. ${ONLY_VERSION}`);
  }
}
