import { z } from "zod";
import { messageOf, RollpoolError } from "../core/errors.js";
import { isObject, type Json, jsonObjectSchema, toJson, tryParseJson } from "../core/json.js";
import { checkSize } from "../core/limits.js";
import { functionOf, validate } from "../core/validation.js";
import { withoutExtraEncoding } from "../model/encoded-arguments.js";
import { type AnyRow, isThenable, type RunContext, type TurnContext } from "../records/context.js";
import { isImagePart, requireReadableImages } from "../records/images.js";
import type { ToolCall, ToolDefinition } from "../records/messages.js";
import type { Refusal } from "../records/session.js";
import type { Turn } from "./definition.js";
import { type ArgumentSchema, readArgumentSchema, requireKnownSchema, type TypedAsZod } from "./tool-schema.js";

/** `Other` is the type of an `inputSchema` that is not zod's. `tool()` fills it in. */
export interface Tool<T extends z.ZodType = z.ZodType, S = unknown, R = AnyRow, M extends string = never, Other = T> {
  description: string;
  /** A zod object, another Standard Schema, or a JSON Schema. Leave it out for a tool that takes no arguments. */
  inputSchema?: T | Other;
  /** What the model is shown, in place of the JSON Schema that is made from `inputSchema`. */
  jsonSchema?: object;
  /** Runs the tool. Text that it returns goes to the model as it is, `image()` as an image, and any other value as JSON. */
  execute: (args: z.output<T>, context: TurnContext<S, R, M>) => unknown;
}

/** Types a tool that is defined apart from its environment. */
export function tool<T extends z.ZodType, S = unknown, R = AnyRow, M extends string = never>(
  definition: Tool<T, S, R, M>,
): Tool<T, S, R, M>;
export function tool<T extends object, S = unknown, R = AnyRow, M extends string = never>(
  definition: Tool<T & z.ZodType & TypedAsZod<T>, S, R, M, T>,
): Tool<T & z.ZodType & TypedAsZod<T>, S, R, M, T>;
export function tool(definition: object): object {
  const { inputSchema } = validate(toolSchema, definition, "INVALID_ENV", "tool()");
  if (inputSchema !== undefined) requireKnownSchema(inputSchema, "tool()");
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

export const MAX_NAME_LENGTH = 64;
const NO_ARGUMENTS = z.object({});

type Execute = (args: unknown, context: RunContext) => unknown;

const toolSchema = z.strictObject({
  description: z.string().optional(),
  inputSchema: z.unknown().optional(),
  jsonSchema: jsonObjectSchema.optional(),
  execute: functionOf<Execute>(),
});

interface CheckedTool {
  definition: ToolDefinition;
  schema: ArgumentSchema;
  execute: Execute;
}

/** An environment's tools: how they are shown to a model, and how a call is answered. */
export class Toolbox {
  #tools = new Map<string, CheckedTool>();

  constructor(tools: Record<string, unknown>) {
    for (const [name, given] of Object.entries(tools)) this.add(name, given);
  }

  get definitions(): ToolDefinition[] {
    return Array.from(this.#tools.values(), ({ definition }) => definition);
  }

  has(name: string): boolean {
    return this.#tools.has(name);
  }

  copy(): Toolbox {
    const copy = new Toolbox({});
    copy.#tools = new Map(this.#tools);
    return copy;
  }

  add(name: string, given: unknown): void {
    const subject = `The tool "${name}"`;
    if (!/^[\w-]+$/.test(name) || name.length > MAX_NAME_LENGTH) {
      throw new RollpoolError("INVALID_ENV", `${subject} needs a name of 1 to 64 letters, digits, _ or -.`);
    }
    const { description, inputSchema, jsonSchema, execute } = validate(toolSchema, given, "INVALID_ENV", subject);
    const schema = readArgumentSchema(inputSchema ?? jsonSchema ?? NO_ARGUMENTS, jsonSchema, subject);
    const { parameters } = schema;
    this.#tools.set(name, {
      definition: { type: "function", function: { name, description, parameters } },
      schema,
      execute,
    });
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

    const subject = `The output of the tool "${name}"`;
    let result: unknown;
    try {
      const checking = found.schema.check(given ?? {});
      const checked = isThenable(checking) ? await checking : checking;
      if ("fault" in checked) return refuse("invalid_args", `invalid arguments for "${name}": ${checked.fault}`);
      result = await found.execute(checked.args, turn.context);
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
    const returned = (stopped ? stopped.last : result) ?? "";
    const value = toJson(returned, subject, turn.limits.maxDepth);
    const content = textOfOutput(value);
    checkSize(content, subject, turn.limits, "maxToolOutputBytes");
    const items: unknown[] = Array.isArray(returned) ? returned : [returned];
    return items.some(isImagePart) ? withImages(items, value) : { content, value, refusal: null };
  }
}

function textOfOutput(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** Splits an output into its images and its text. `value` is `items` as JSON. */
function withImages(items: readonly unknown[], value: Json): ToolAnswer {
  const parts = Array.isArray(value) ? value : [value];
  const images = parts.filter((_, index) => isImagePart(items[index]));
  requireReadableImages([{ content: images }]);
  const texts = parts.filter((_, index) => !isImagePart(items[index])).map(textOfOutput);
  return {
    content: [...texts, "The result's images are in the next user message."].join("\n"),
    images,
    value,
    refusal: null,
  };
}

export interface ToolAnswer {
  /** What goes back to the model. */
  content: string;
  /** Content parts, which most servers take only from the user. */
  images?: Json[];
  value: Json;
  refusal: Refusal | null;
}

function refuse(kind: Refusal["kind"], message: string): ToolAnswer {
  return { content: `Error: ${message}`, value: null, refusal: { kind, message } };
}
