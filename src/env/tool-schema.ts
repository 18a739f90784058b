// The schema of a tool's arguments: zod, any other Standard Schema (standardschema.dev), or plain JSON Schema.
import { createRequire } from "node:module";
import { z } from "zod";
import { messageOf, RollpoolError, textProperty } from "../core/errors.js";
import { formatPath, isObject, type Json, type JsonObject, toJson } from "../core/json.js";
import { explainIssues, MAX_ISSUES } from "../core/validation.js";
import type { MaybePromise } from "../records/context.js";
import { compileJsonSchema } from "./json-schema.js";

interface StandardIssue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[];
}

/** What we use of Standard Schema, and of Standard JSON Schema. */
interface StandardSchema {
  "~standard": {
    vendor: string;
    validate(value: unknown): MaybePromise<{ value?: unknown; issues?: readonly StandardIssue[] }>;
    jsonSchema?: { input(options: { target: string }): unknown };
  };
}

/** Puts the output type of a schema that is not zod's where `z.output` looks for it. */
export type TypedAsZod<T> = T extends z.ZodType
  ? unknown
  : { _zod: { output: T extends { "~standard": { types?: { output: infer Output } } } ? Output : JsonObject } };

/** The arguments for `execute`, or what to tell the model. */
type Checked = { args: unknown } | { fault: string };

export interface ArgumentSchema {
  /** What the model is shown. */
  parameters: JsonObject;
  check(given: Json): MaybePromise<Checked>;
}

/** `shown` replaces the JSON Schema that would be made from `schema`. `subject` names the tool in errors. */
export function readArgumentSchema(schema: unknown, shown: unknown, subject: string): ArgumentSchema {
  const parameters = (write: () => unknown): JsonObject => parametersOf(shown ? () => shown : write, subject);
  if (isZodSchema(schema)) {
    const write = (): unknown => z.toJSONSchema(schema, { io: "input" });
    return { parameters: parameters(write), check: (given) => checkWithZod(schema, given) };
  }
  if (isStandardSchema(schema)) {
    return { parameters: parameters(() => toJsonSchema(schema)), check: (given) => checkWithStandard(schema, given) };
  }
  if (!isJsonSchema(schema)) throw unknownSchema(subject);
  return { parameters: parameters(() => ({ type: "object", ...schema })), check: jsonSchemaCheck(schema, subject) };
}

export function requireKnownSchema(schema: unknown, subject: string): void {
  if (!isZodSchema(schema) && !isStandardSchema(schema) && !isJsonSchema(schema)) throw unknownSchema(subject);
}

function unknownSchema(subject: string): RollpoolError {
  const kinds = 'a zod 4 schema, another Standard Schema, or a JSON Schema with "type": "object"';
  return new RollpoolError("INVALID_ENV", `${subject}: inputSchema must be ${kinds}.`);
}

export function isZodSchema(value: unknown): value is z.ZodType {
  return isObject(value) && "_zod" in value && typeof value.safeParse === "function";
}

/** ArkType's schemas are functions. */
function isStandardSchema(value: unknown): value is StandardSchema {
  const standard: unknown = Reflect.get(Object(value), "~standard");
  return isObject(standard) && typeof standard.validate === "function";
}

/** An object of fields, such as `{ city: z.string() }`, would be a valid JSON Schema that checks nothing. */
function isJsonSchema(value: unknown): value is Record<string, unknown> {
  if (!isObject(value)) return false;
  if (value.type !== undefined) return value.type === "object";
  return (
    Object.keys(value).length === 0 || ["properties", "$ref", "anyOf", "oneOf", "allOf"].some((key) => key in value)
  );
}

/** Parses synchronously, which is quicker. Returns undefined if the schema has an async refinement, and so cannot. */
export function tryParseSync(schema: z.ZodType, value: unknown): z.ZodSafeParseResult<unknown> | undefined {
  try {
    return schema.safeParse(value);
  } catch {
    return undefined;
  }
}

function checkWithZod(schema: z.ZodType, given: Json): MaybePromise<Checked> {
  const read = (parsed: z.ZodSafeParseResult<unknown>): Checked =>
    parsed.success ? { args: parsed.data } : { fault: explainIssues(schema, given, parsed.error.issues) };
  const parsed = tryParseSync(schema, given);
  return parsed ? read(parsed) : schema.safeParseAsync(given).then(read);
}

async function checkWithStandard(schema: StandardSchema, given: Json): Promise<Checked> {
  const { value, issues } = await schema["~standard"].validate(given);
  if (!issues) return { args: value };
  const faults = Array.from(issues, ({ message, path = [] }) => {
    const where = formatPath(Array.from(path, (step) => (typeof step === "object" ? step.key : step)));
    return `${where === "" || message.startsWith(`${where} `) ? "" : `${where}: `}${message.replace(/\.?$/, ".")}`;
  });
  return { fault: faults.slice(0, MAX_ISSUES).join(" ") };
}

function jsonSchemaCheck(schema: Record<string, unknown>, subject: string): ArgumentSchema["check"] {
  let faultsOf: (value: Json) => string[];
  try {
    const data = toJson({ type: "object", ...schema }, "inputSchema");
    faultsOf = compileJsonSchema(isObject(data) ? data : {});
  } catch (thrown) {
    throw new RollpoolError("INVALID_ENV", `${subject} has a JSON Schema that is not valid: ${messageOf(thrown)}`);
  }
  return (given) => {
    const faults = faultsOf(given);
    return faults.length === 0 ? { args: given } : { fault: faults.slice(0, MAX_ISSUES).join(" ") };
  };
}

function toJsonSchema(schema: StandardSchema): unknown {
  const { vendor, jsonSchema } = schema["~standard"];
  if (jsonSchema) return jsonSchema.input({ target: "draft-2020-12" });
  if (vendor !== "valibot")
    throw new Error(`${vendor} cannot write it as JSON Schema. Give the tool a jsonSchema too.`);
  // Valibot keeps its converter in a package of its own.
  try {
    const converter = createRequire(import.meta.url)("@valibot/to-json-schema");
    return converter.toJsonSchema(schema, { typeMode: "input", errorMode: "ignore" });
  } catch (thrown) {
    if (textProperty(thrown, "code") !== "MODULE_NOT_FOUND") throw thrown;
    throw new Error("Valibot needs one more package. Install it beside rollpool: npm install @valibot/to-json-schema");
  }
}

function parametersOf(write: () => unknown, subject: string): JsonObject {
  let written: unknown;
  try {
    written = { ...Object(write()), $schema: undefined };
  } catch (thrown) {
    const message = `${subject} has a schema that a model cannot be shown: ${messageOf(thrown)}`;
    throw new RollpoolError("INVALID_ENV", message);
  }
  const parameters = toJson(written, subject);
  if (isObject(parameters) && (parameters.type ?? "object") === "object") return parameters;
  throw new RollpoolError("INVALID_ENV", `${subject} must take an object. Wrap its schema in z.object({...}).`);
}
