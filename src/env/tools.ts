import { z } from "zod";
import { messageOf, RollpoolError } from "../core/errors.js";
import { isObject, type Json, type JsonObject, toJson, tryParseJson } from "../core/json.js";
import { checkSize } from "../core/limits.js";
import { explainIssues, functionOf, validate } from "../core/validation.js";
import { withoutExtraEncoding } from "../model/encoded-arguments.js";
import type { AnyRow, RunContext, TurnContext } from "../records/context.js";
import type { ToolCall, ToolDefinition } from "../records/messages.js";
import type { Refusal } from "../records/session.js";
import type { Turn } from "./definition.js";

export interface Tool<T extends z.ZodType = z.ZodType, S = unknown, R = AnyRow, M extends string = never> {
  description: string;
  /** A zod object. Leave it out for a tool that takes no arguments. */
  inputSchema?: T;
  /** Runs the tool. Text that it returns goes to the model as it is, and any other value goes as JSON. */
  execute: (args: z.output<T>, context: TurnContext<S, R, M>) => unknown;
}

/** Types a tool that is defined apart from its environment. */
export function tool<T extends z.ZodType, S = unknown, R = AnyRow, M extends string = never>(
  definition: Tool<T, S, R, M>,
): Tool<T, S, R, M> {
  validate(toolSchema, definition, "INVALID_ENV", "tool()");
  return definition;
}

const TOOL_ERROR = Symbol.for("rollpool.tool-error");

/** A tool throws this when the model has made a mistake. The model is sent the message, and the rollout goes on. */
export class ToolError extends Error {
  constructor(message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.name = "ToolError";
    Object.defineProperty(this, TOOL_ERROR, { value: true });
  }
}

export function isToolError(thrown: unknown): boolean {
  return isObject(thrown) && TOOL_ERROR in thrown;
}

export function isZodSchema(value: unknown): value is z.ZodType {
  return isObject(value) && "_zod" in value && typeof value.safeParse === "function";
}

const toolSchema = z.strictObject({
  description: z.string().optional(),
  inputSchema: z.custom<z.ZodType>(isZodSchema, "must be a zod 4 schema").optional(),
  execute: functionOf<(args: unknown, context: RunContext) => unknown>(),
});
type CheckedTool = Required<Omit<z.infer<typeof toolSchema>, "description">>;

/** An environment's tools: how they are shown to a model, and how a call is answered. */
export class Toolbox {
  readonly definitions: ToolDefinition[] = [];
  readonly #tools = new Map<string, CheckedTool>();

  constructor(tools: Record<string, unknown>) {
    for (const [name, given] of Object.entries(tools)) {
      const subject = `The tool "${name}"`;
      if (!/^[\w-]{1,64}$/.test(name)) {
        throw new RollpoolError("INVALID_ENV", `${subject} needs a name of 1 to 64 letters, digits, _ or -.`);
      }
      const { description, inputSchema = z.object({}), execute } = validate(toolSchema, given, "INVALID_ENV", subject);
      this.#tools.set(name, { inputSchema, execute });
      this.definitions.push({
        type: "function",
        function: { name, description, parameters: parametersOf(inputSchema, subject) },
      });
    }
  }

  /** Runs one tool call. The model's mistakes become answers, so this rejects only for other faults. */
  async answer(call: ToolCall, turn: Turn): Promise<ToolAnswer> {
    const { name } = call.function;
    // A trainer's reply, or a completion that is only scored, comes straight from its own server.
    const text = withoutExtraEncoding(call.function.arguments);
    const found = this.#tools.get(name);
    if (!found) {
      const names = [...this.#tools.keys()].join(", ");
      return refuse("tool_not_found", `there is no tool "${name}". The tools are: ${names}.`);
    }
    const given = text.trim() === "" ? {} : tryParseJson(text);
    if (given === undefined) return refuse("invalid_args", `the arguments for "${name}" are not valid JSON.`);

    const { inputSchema } = found;
    const subject = `The output of the tool "${name}"`;
    let result: unknown;
    try {
      const input = given ?? {};
      const args = tryParseSync(inputSchema, input) ?? (await inputSchema.safeParseAsync(input));
      if (!args.success) {
        const why = explainIssues(inputSchema, given, args.error.issues);
        return refuse("invalid_args", `invalid arguments for "${name}": ${why}`);
      }
      result = await found.execute(args.data, turn.context);
    } catch (thrown) {
      // A lost session means that the whole episode is gone, so the error must not blame this tool.
      if (RollpoolError.is(thrown) && thrown.code === "SESSION_LOST") throw thrown;
      if (!isToolError(thrown)) {
        throw new RollpoolError("TOOL_FAILED", `The tool "${name}" failed: ${messageOf(thrown)}`, { cause: thrown });
      }
      checkSize(messageOf(thrown), subject, turn.limits, "maxToolOutputBytes");
      return refuse("execution_error", messageOf(thrown));
    }

    const stopped = turn.stopped();
    const value = toJson((stopped ? stopped.last : result) ?? "", subject, turn.limits.maxDepth);
    const content = typeof value === "string" ? value : JSON.stringify(value);
    checkSize(content, subject, turn.limits, "maxToolOutputBytes");
    return { content, value, refusal: null };
  }
}

export interface ToolAnswer {
  /** What goes back to the model. */
  content: string;
  value: Json;
  refusal: Refusal | null;
}

function refuse(kind: Refusal["kind"], message: string): ToolAnswer {
  return { content: `Error: ${message}`, value: null, refusal: { kind, message } };
}

/** Parses synchronously, which is quicker. Returns undefined if the schema has an async refinement, and so cannot. */
export function tryParseSync(schema: z.ZodType, value: unknown): z.ZodSafeParseResult<unknown> | undefined {
  try {
    return schema.safeParse(value);
  } catch {
    return undefined;
  }
}

function parametersOf(schema: z.ZodType, subject: string): JsonObject {
  let written: unknown;
  try {
    written = { ...z.toJSONSchema(schema, { io: "input" }), $schema: undefined };
  } catch (thrown) {
    throw new RollpoolError(
      "INVALID_ENV",
      `${subject} has a schema that a model cannot be shown: ${messageOf(thrown)}`,
    );
  }
  const parameters = toJson(written, subject);
  if (isObject(parameters) && (parameters.type ?? "object") === "object") return parameters;
  throw new RollpoolError("INVALID_ENV", `${subject} must take an object. Wrap its schema in z.object({...}).`);
}
